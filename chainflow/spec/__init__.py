"""From a YAML file to frozen models of its settings, with every mistake located."""
