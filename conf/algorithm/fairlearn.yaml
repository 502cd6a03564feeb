# A baseline for studies: Fairlearn's reduction, with no safety test. Needs the fairlearn extra.
name: fairlearn
