from dataclasses import replace

import pytest
import torch

from mf_core import InputError, Network, NetworkConfig
from mf_core.network import Cells, Execution, axial as _network

SMALL = NetworkConfig(width=16, blocks=2, heads=2, hidden=24, border=2, bins=20)
DRAFTED = replace(SMALL, features=3, drafts=2)


def seeded(config):
    torch.manual_seed(0)
    network = Network(config)
    if config.drafted:
        torch.nn.init.normal_(network.decoder[-1].weight, std=0.3)  # it begins at zero
    return network


def grid(rows=9, columns=6, batch=2, drafted=False):
    torch.manual_seed(1)
    shape = batch, rows, columns
    values = torch.randn(shape).masked_fill(torch.rand(shape) < 0.3, torch.nan)
    extras = (torch.randn(*shape, 3), torch.randn(*shape, 2), torch.rand(shape) + 0.5) if drafted else ()
    return Cells(values, *extras)


def means(network, cells, **options):
    return network(cells, torch.ones_like(cells.values, dtype=bool), **options).mean().view_as(cells.values)


def gradients(network, cells):
    network.zero_grad()
    output = means(network, cells)
    output.square().sum().backward()
    return output, torch.cat([weight.grad.flatten() for weight in network.parameters()])


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def test_the_papers_network_has_its_published_size_and_learns_from_a_matrix():
    network, cells = seeded(NetworkConfig.paper()), grid(4, 3, batch=1)
    assert count(network) == 77_998_496
    assert (count(network.blocks[0]), count(network.decoder)) == (8_269_827, 11_227_016)
    assert {weight.item() for name, weight in network.named_parameters() if name.endswith("gain")} == {0.5}
    bars = network(cells, cells.values.isnan())
    assert bars.logits.shape == (cells.values.isnan().sum(), 5000)
    bars.log_prob(torch.zeros(len(bars.logits))).mean().backward()
    assert all(0 < weight.grad.norm() < torch.inf for weight in network.parameters())


def test_the_authors_test_model_has_its_stated_size():
    assert count(Network(NetworkConfig(width=32, blocks=2, heads=4, hidden=64, border=2, bins=5000))) == 362_318


@pytest.mark.parametrize("tokens", [1, 30, 1 << 15])
@pytest.mark.parametrize("recompute", [False, True])
def test_micro_batches_and_checkpointing_change_neither_output_nor_gradient(tokens, recompute):
    network, cells = seeded(SMALL), grid()
    expected = gradients(network, cells)
    network.execution = Execution(tokens=tokens, recompute=recompute)
    torch.testing.assert_close(gradients(network, cells), expected, atol=1e-4, rtol=1e-4)


def test_micro_batches_keep_sequences_whole(monkeypatch):
    shapes, attend = set(), _network.attend
    monkeypatch.setattr(_network, "attend", lambda q, k, *rest: shapes.add(k.shape[:2]) or attend(q, k, *rest))
    network = seeded(SMALL)
    network.execution = Execution(tokens=5)
    means(network, grid())
    assert shapes == {(1, 6 + 2), (1, 9 + 2)}


def test_checkpointing_keeps_far_fewer_activations():
    def kept(recompute):
        network, sizes = seeded(SMALL), []
        network.execution = Execution(recompute=recompute)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            network.encode(grid())
        return sum(sizes)

    assert kept(True) < kept(False) / 10


def test_autocast_computes_in_bf16_over_fp32_tokens():
    network, cells, seen = seeded(SMALL), grid(), set()
    output, gradient = gradients(network, cells)
    network.execution = Execution(tokens=40, recompute=True, autocast=True)
    network.blocks[0].along_rows.out.register_forward_hook(lambda _, __, result: seen.add(result.dtype))
    rough, rough_gradient = gradients(network, cells)
    assert seen == {torch.bfloat16}
    assert rough.dtype == network.encode(cells)[0].dtype == torch.float32
    torch.testing.assert_close(rough, output, atol=0.05, rtol=0)
    assert torch.cosine_similarity(rough_gradient, gradient, 0) > 0.99


def test_only_the_papers_network_sees_the_order_of_rows():
    order = torch.arange(9).flip(0)
    for config in (SMALL, DRAFTED):
        network, cells = seeded(config), grid(drafted=config.drafted)
        moved = means(network, cells.select((slice(None), order))) - means(network, cells)[:, order]
        assert (moved.abs().max() < 1e-5) == config.drafted


def test_a_query_row_reads_the_context_and_no_other_query():
    network, cells = seeded(DRAFTED), grid(drafted=True)
    together, _ = network.encode(cells, context_rows=6)
    _, memory = network.encode(cells.select((slice(None), slice(6))))
    alone, _ = network.encode(cells.select((slice(None), slice(7, 8))), memory=memory)
    torch.testing.assert_close(alone, together[:, 7:8])


@pytest.mark.parametrize("ordered", [False, True])
def test_with_one_block_reading_only_the_gaps_is_the_same_as_full_attention(ordered):
    """The first block's keys are the embedded cells either way."""
    config, cells = replace(DRAFTED, blocks=1, key_rows=3), grid(drafted=True)
    full, lean = (seeded(replace(config, gaps_only=only)) for only in (False, True))
    torch.testing.assert_close(means(lean, cells, ordered=ordered), means(full, cells, ordered=ordered))


@pytest.mark.parametrize("gaps_only", [False, True])
def test_finishing_only_the_wanted_cells_changes_none_of_them(gaps_only):
    network, cells = seeded(replace(DRAFTED, key_rows=4, gaps_only=gaps_only)), grid(drafted=True)
    wanted = cells.values.isnan()
    torch.testing.assert_close(network.encode(cells, wanted=wanted)[0][wanted], network.encode(cells)[0][wanted])


@pytest.mark.parametrize(("change", "message"), [({"heads": 3}, "do not divide"), ({"blocks": 0}, "positive integer")])
def test_an_impossible_architecture_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(SMALL, **change)
