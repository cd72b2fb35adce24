"""Plays a policy that `reprise export` wrote. It needs PyTorch and safetensors, which no other part of Reprise does."""

from reprise.policy.policy import Policy, load_policy

__all__ = ["Policy", "load_policy"]
