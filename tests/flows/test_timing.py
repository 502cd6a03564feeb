from datetime import UTC, datetime

import pytest

from fair_seldonian.errors import InputError
from fair_seldonian.flows.cli.schedule import describe_timing
from fair_seldonian.flows.jobs import compose
from fair_seldonian.flows.runtime.internals import cron_dates

FRIDAY = datetime(2027, 3, 26, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "timezone", "dates"),
    [
        ("0 0 2 * * *", "UTC", ["04-02 00:00:00", "04-02 00:00:01", "04-02 00:00:02"]),
        ("0 2 */2 * 1", "UTC", ["03-27 02:00:00", "03-29 02:00:00", "03-31 02:00:00"]),
        ("@daily", "UTC", ["03-27 00:00:00", "03-28 00:00:00", "03-29 00:00:00"]),
        ("0 9 * * *", "Europe/Paris", ["03-27 08:00:00", "03-28 07:00:00", "03-29 07:00:00"]),
    ],
)
def test_the_dates_are_prefects(cron, timezone, dates):
    typed = compose([f"schedule.cron={cron}"], "schedule").config.schedule.cron
    assert [f"{each.astimezone(UTC):%m-%d %X}" for each in cron_dates(typed, timezone, 3, FRIDAY)] == dates


def test_a_line_that_fires_every_second_shows_it():
    text = describe_timing("0 0 2 * * *", None, "Asia/Tokyo")
    assert "sixth field" in text and text.count("JST") == 3


@pytest.mark.parametrize(
    ("cron", "reason"), [("0 0 30 2 *", "never fires"), ("@reboot", "Invalid"), ("R 2 * * *", "Random")]
)
def test_a_line_that_prefect_would_not_fire_is_refused(cron, reason):
    with pytest.raises(InputError, match=reason):
        describe_timing(cron, None, "UTC")
