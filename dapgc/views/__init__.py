"""A model as people read it. Import each view from its own module: some need heavy libraries."""
