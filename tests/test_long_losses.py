"""A loss of many optional terms has exponentially many paths, and each value is judged once."""

from helpers import codes, lint


def test_a_loss_of_sixty_optional_terms_is_still_a_mean():
    terms = "".join(
        f"        if args.use_{n}:\n            loss = loss + args.w_{n} * loss\n" for n in range(60)
    )
    source = (
        "import torch\n"
        "@torch.no_grad()\n"
        "def evaluate(model, loader, args):\n"
        "    total = 0\n"
        "    for x, y in loader:\n"
        "        loss = torch.nn.functional.mse_loss(model(x), y)\n"
        f"{terms}"
        "        total += loss.item()\n"
        "    return total / len(loader.dataset)\n"
    )
    assert codes(lint(source)) == ["MLB701"]
