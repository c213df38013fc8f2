"""A seeded mutation fuzzer for every parser that Terret has."""
