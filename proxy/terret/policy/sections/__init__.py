"""The parts of a policy file, one module for each."""
