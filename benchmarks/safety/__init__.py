"""What safety costs: policy and cache on a read, the intent of a write, and a store that has grown large."""
