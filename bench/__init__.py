"""The benchmark: thermos beside heap, in one server and one run."""
