"""Roost beside real HTCondor and Slurm, on one machine in one run."""
