"""The tools file for the commands that are timed."""

from benchmarks.growth.ways import Play

agent = Play.latest.agent
