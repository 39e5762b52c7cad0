"""Kills workers at random and fills their disk, then holds the store against what really happened."""
