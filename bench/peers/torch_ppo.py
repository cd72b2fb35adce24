"""The peers of `update/ppo` and `update/mappo/*` in plain PyTorch: values, GAE, then shuffled minibatches."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_network import CENTRAL_WIDTH, FEATURES, Network, Shape, two_layers
from torch_timing import Call, make_descent, precision, start, time_update

EPOCHS = 4
MINIBATCHES = 4
DISCOUNT = 0.99
LAMBDA = 0.95
CLIP = 0.2

SHAPES = {
    "update/ppo": Shape("LSTM", 32, 0, 32, 64, 4),
    **{f"update/mappo/{agents}": Shape("GRU", 32, 0, 32, 64, 4, agents) for agents in (2, 8, 32)},
}


class ActorCritic(Network):
    """With several agents, the team's value is the mean of theirs plus that of a network that sees what they all do."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.central = None
        if shape.agents > 1:
            encoder = nn.Linear(shape.agents * FEATURES, CENTRAL_WIDTH)
            self.central = nn.Sequential(encoder, nn.ReLU(inplace=True), two_layers(CENTRAL_WIDTH, CENTRAL_WIDTH, 1))

    def values(self, features: Tensor, rows: Tensor) -> Tensor:
        """[T, items, 1], for `rows` of [T, items, agents, features]."""
        values: Tensor = self.heads.value(features).float().view(rows.shape[:3])
        if self.central is not None:
            values = values.mean(2, keepdim=True) + self.central(rows.flatten(2))
        return values


def estimate_advantages(values: Tensor, rewards: Tensor, continues: Tensor) -> Tensor:
    advantages = torch.addcmul(rewards - values[:-1], continues, values[1:], value=DISCOUNT)
    steps, goes_on = advantages.unbind(), continues.unbind()
    for step in range(len(steps) - 2, -1, -1):
        steps[step].addcmul_(goes_on[step], steps[step + 1], value=DISCOUNT * LAMBDA)
    return advantages


def standardized(x: Tensor) -> Tensor:
    deviation, mean = torch.std_mean(x)
    return (x - mean) / (deviation + 1e-8)


def ppo_loss(
    logits: Tensor, values: Tensor, actions: Tensor, played: Tensor, advantages: Tensor, returns: Tensor
) -> Tensor:
    # A softmax over a short last axis is several times slower than one over the first.
    log_probabilities = logits.float().flatten(0, 1).T.log_softmax(0)
    ratios = (log_probabilities.gather(0, actions.view(1, -1)).view_as(played) - played).exp()
    gain = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
    entropy = (log_probabilities.exp() * log_probabilities).sum() / -played.numel()
    return 0.5 * functional.mse_loss(values, returns) - gain - 0.01 * entropy


def make_update(shape: Shape, device: str, mode: str) -> Call:
    model = ActorCritic(shape).to(device)
    loss_function = ppo_loss
    if "compile" in mode:
        loss_function = torch.compile(ppo_loss, dynamic=False)
        for module in (model.encoder, model.heads.value, model.heads.action):
            module.compile(dynamic=False)
    descend = make_descent(model, mode, max_norm=1)
    with torch.device(device):
        size = (shape.later_rows, shape.items)
        rows = torch.randn(shape.later_rows + 1, shape.items, shape.agents, FEATURES)
        state = shape.random_state()
        actions = torch.randint(shape.actions, (*size, shape.agents))
        played = torch.full(actions.shape, 1 / shape.actions).log()
        rewards = torch.randn(*size, 1)
        continues = (torch.rand(*size, 1) > 0.01).float()

    def update() -> None:
        with torch.no_grad(), precision(device, mode):
            values = model.values(model.unroll(rows.flatten(1, 2), state)[0], rows)
        advantages = estimate_advantages(values, rewards, continues)
        columns = (actions, played, standardized(advantages), standardized(advantages + values[:-1]))
        for _ in range(EPOCHS):
            for items in torch.rand(shape.items, device=device).argsort().chunk(MINIBATCHES):
                seen = rows[:-1].index_select(1, items)
                first = tuple(
                    part.view(shape.items, -1).index_select(0, items).view(1, -1, shape.width) for part in state
                )
                with precision(device, mode):
                    features = model.unroll(seen.flatten(1, 2), first)[0]
                    outputs = model.heads.action(features), model.values(features, seen)
                descend(loss_function(*outputs, *(column.index_select(1, items) for column in columns)))

    return update


def main() -> None:
    arguments = start(__doc__)
    for case in arguments.cases:
        time_update(case, SHAPES[case], arguments.device, make_update)


if __name__ == "__main__":
    main()
