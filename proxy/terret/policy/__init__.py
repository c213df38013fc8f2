"""What users write: policy files and skills, loaded into snapshots."""
