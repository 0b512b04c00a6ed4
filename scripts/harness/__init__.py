"""Runs the linters, tests and mutants on throwaway servers."""
