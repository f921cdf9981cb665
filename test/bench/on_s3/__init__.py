"""The suites that run over SeaweedFS, and what only they use."""
