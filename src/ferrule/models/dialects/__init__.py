"""The wire formats. Each has a codec that writes requests and a reader of responses, loaded when first used."""
