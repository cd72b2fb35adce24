"""Reprise: a distributed actor-learner service for recurrent reinforcement learning."""
