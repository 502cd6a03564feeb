"""Text and builders to expression trees."""
