import pytest
import torch
from speechbrain.lobes.features import MFCC, Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN, Classifier
from speechbrain.nnet.losses import AdditiveAngularMargin, LogSoftmaxWrapper

from samevoice.config.loading import load_config
from samevoice.inference.stock import ecapa_arguments, ecapa_weights
from samevoice.models.ecapa import Ecapa
from samevoice.models.encoder import SpeakerEncoder
from samevoice.models.features import MelFeatures
from samevoice.models.heads import AngularMarginHead, LanguageAdversary
from samevoice.training.assembly import initial_model
from samevoice.training.schedules import CosineRate, CyclicRate, ramp

ONE = torch.tensor(1.0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "millions"), [("ecapa_c512", 6.2), ("ecapa_c1024", 14.7)])
def test_the_papers_sizes(name, millions):
    assert round(initial_model(load_config(name).settings).parameter_count / 1e6, 1) == millions


@pytest.mark.parametrize(
    "options",
    [{"channels": [1024] * 4 + [3072]}, {"channels": [32] * 4 + [48], "global_context": False}],
)
def test_speechbrains_options_and_weights_give_speechbrains_output(options):
    stock = ECAPA_TDNN(80, **options)
    features = torch.randn(4, 60, 80)
    with torch.no_grad():
        stock(features)
        ours = Ecapa(**ecapa_arguments({"input_size": 80, **options}))
        ours.load_state_dict(ecapa_weights(stock.state_dict()))
        assert (ours.eval()(features) - stock.eval()(features)).abs().max() < 1e-5


def test_gradients_are_speechbrains_too():
    options = {"input_size": 20, "channels": [32] * 4 + [48]}
    stock, ours = ECAPA_TDNN(**options).double(), Ecapa(**ecapa_arguments(options)).double()
    ours.load_state_dict(ecapa_weights(stock.state_dict()))
    features = torch.randn(6, 40, 20, dtype=torch.double)
    for network in (stock, ours):
        network(features).square().sum().backward()
    expected = ecapa_weights({name: weight.grad for name, weight in stock.named_parameters()})
    for name, weight in ours.named_parameters():
        assert (weight.grad - expected[name]).norm() <= 1e-3 * expected[name].norm() + 1e-3, name


@pytest.mark.parametrize("kernel", [1, 5])
def test_a_stride_is_that_of_torchs_convolution(kernel):
    network, features = (
        Ecapa(8, 16, kernel_sizes=(kernel, 3, 3, 3), stride=3),
        torch.randn(2, 31, 8),
    )
    stock = torch.nn.Conv1d(8, 16, kernel, 3, kernel // 2, padding_mode="reflect")
    stock.weight.data = network.stem.linear.weight.unflatten(1, (kernel, 8)).mT
    stock.bias.data = network.stem.linear.bias
    given = []
    network.blocks[0].register_forward_pre_hook(lambda _, inputs: given.append(inputs[0]))
    network(features)
    assert torch.allclose(given[0], network.stem.norm(stock(features.mT).relu()).mT, atol=1e-4)


def test_each_block_is_fed_the_sum_of_all_earlier_outputs():
    network = Ecapa(8, 16).eval()
    inputs, outputs = [], []

    def record(_, given, made):
        inputs.append(given[0])
        outputs.append(given[0] + made)

    for block in network.blocks:
        block.register_forward_hook(record)
    network(torch.randn(1, 30, 8))
    assert torch.allclose(inputs[2], inputs[0] + outputs[0] + outputs[1], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"se_channels": 0},
        {"res2net_scale": 1},
        {"aggregate_layers": False},
        {"attention_per_channel": False},
        {"residuals": "none"},
        {"stride": 2},
        {"stride": 3},
    ],
)
def test_padding_changes_nothing(options):
    encoder = SpeakerEncoder(MelFeatures(40, 40), Ecapa(40, 32, 48, **options))
    encoder(torch.randn(8, 8000))
    lengths = torch.tensor([1600, 7999, 8000, 8001, 48000])
    waves = torch.randn(5, 48000) * (torch.arange(48000) < lengths[:, None])
    waves[1, 7990:7999] *= 1e4  # The loudest frame would lie past the clip's end.
    encoder.eval()
    alone = torch.cat([encoder(wave[None, :n]) for wave, n in zip(waves, lengths, strict=True)])
    assert torch.allclose(encoder(waves, lengths), alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("ours", "stock"),
    [
        (MelFeatures(80), Fbank(n_mels=80)),
        (MelFeatures(80, 80), MFCC(False, False, n_mels=80, n_mfcc=80)),
    ],
)
def test_features_are_speechbrains_less_their_mean(ours, stock):
    waves = torch.randn(2, 16000) * torch.logspace(0, -6, 16000)
    expected = stock(waves)
    assert torch.allclose(ours(waves)[0], expected - expected.mean(1, keepdim=True), atol=2e-3)


def test_aam_softmax_is_speechbrains():
    stock, ours = Classifier(8, out_neurons=20), AngularMarginHead(8, 20, margin=0.3)
    ours.weight.data = stock.weight.data
    embeddings, labels = torch.randn(50, 8), torch.randint(20, (50,))
    embeddings[0] = -stock.weight[labels[0]].detach()
    for share in (0.0, 0.5, 1.0):
        cost = LogSoftmaxWrapper(AdditiveAngularMargin(0.3 * share, 30))
        expected = cost(stock(embeddings[:, None]), labels[:, None])
        assert torch.isclose(ours(embeddings, labels, share * ONE), expected)


def test_sub_centres_and_the_top_k_penalty_by_hand():
    head = AngularMarginHead(2, 3, margin=0.2, scale=4, sub_centres=2, top_k=1, top_k_margin=0.1)
    angles = torch.tensor([2.0, 0.3, 0.5, 3.0, 1.0, 1.5])
    head.weight.data = torch.stack([angles.cos(), angles.sin()], dim=1)
    expected = -(4 * torch.tensor([0.3 + 0.2, 0.5 - 0.1, 1.0]).cos()).log_softmax(0)[0]
    assert torch.isclose(head(torch.tensor([[3.0, 0]]), torch.tensor([0]), ONE), expected)


def test_the_adversary_learns_the_language_while_the_encoder_unlearns_it():
    head = LanguageAdversary(8, 2, weight=1.0)
    labels = torch.arange(16) % 2
    embeddings = torch.randn(16, 8, requires_grad=True)
    loss = head(embeddings, labels, ONE)
    loss.backward()
    assert head(embeddings - 0.1 * embeddings.grad, labels, ONE) > loss
    torch.optim.SGD(head.parameters(), 0.01).step()
    assert head(embeddings, labels, ONE) < loss


def test_the_schedule_is_the_papers_on_voxceleb2_and_one_cycle_on_a_small_corpus():
    settings = load_config("ecapa_c1024").settings
    steps = settings.number_of_epochs * 1_092_009 / settings.batch_size
    assert steps == pytest.approx(520_000, rel=0.002)
    rate = CyclicRate(1e-8, 1e-3)
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    papers = torch.optim.lr_scheduler.CyclicLR(optimizer, 1e-8, 1e-3, 65_000, mode="triangular2")
    for step in range(0, 520_000, 7001):
        papers.last_epoch = step
        papers._get_lr_called_within_step = True
        assert rate(step, 520_000) == pytest.approx(papers.get_lr()[0])
    one_cycle = [rate(step, 400) for step in (0, 200, 300)]
    assert one_cycle == pytest.approx([1e-8, 1e-3, 5e-4], rel=1e-3)


def test_the_cosine_rate_and_the_margin_ramp():
    rates = [CosineRate(1.0, 0.1, warmup=0.1)(step, 10_000) for step in (500, 1000, 5500, 9999)]
    assert rates == pytest.approx([0.5, 1.0, 0.55, 0.1], abs=1e-3)
    assert [ramp(done, 0.2, 0.6) for done in (0.1, 0.3, 0.9)] == pytest.approx([0, 0.25, 1])
