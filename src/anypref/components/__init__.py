"""Parts that algorithms are built from: networks, replay, exploration, targets and scales."""
