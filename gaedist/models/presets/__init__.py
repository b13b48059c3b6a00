"""The presets, by name."""

from gaedist.config import suggest
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.heads import Task
from gaedist.models.presets.adjacency import Longae, MlpGae, Sdne
from gaedist.models.presets.anchored import Cdl, Cdr, Dcf, Hrcd
from gaedist.models.presets.autosvd import Autosvd, Autosvdpp
from gaedist.models.presets.base import Model
from gaedist.models.presets.blend import Blend
from gaedist.models.presets.coded import Unnamed, with_code
from gaedist.models.presets.ctr import Ctr
from gaedist.models.presets.custom import Custom
from gaedist.models.presets.denoising import Aacf, Acf, Autorec, Cdae, Cfn, CfNade, Gate, Mdae, Rbm
from gaedist.models.presets.gae import Arga, Arvga, Gae, GravityGae, LinearGae, MmGae, Vgae
from gaedist.models.presets.gcmc import Gcmc
from gaedist.models.presets.lists import EaseModel, Knn, Lightgcn, Multvae
from gaedist.models.presets.mccf import Mccf
from gaedist.models.presets.media import AttCnn, AudioCnn, Convmf, Deepconn, TagCnn, TextCnn, Vbpr, Vpoi
from gaedist.models.presets.neural import AttentiveCf, Cccfnet, Deepfm, Dssm, Irgan, Ncf, WideDeep, Youtube
from gaedist.models.presets.plain import BiasesModel, Mf, Pmf, PopularityModel, Svdpp
from gaedist.models.presets.relational import DynVgae, Relearn, Rvgae
from gaedist.models.presets.resgae import Resgae
from gaedist.models.presets.sequential import Din, Gru4rec, Rrn, Timesvdpp
from gaedist.models.presets.social import Esrf, Nscr
from gaedist.models.presets.ssmdae import DcrSmdae, Ssmdae
from gaedist.models.presets.walking import CommonNeighboursModel, Deepwalk, Netra, SpectralModel
from gaedist.models.user_code import UserCode, names_code

_ALL: list[type[Model]] = [
    Resgae,
    Gcmc,
    Mccf,
    Ssmdae,
    DcrSmdae,
    Ctr,
    Autosvd,
    Autosvdpp,
    Gae,
    Vgae,
    LinearGae,
    GravityGae,
    Rvgae,
    MmGae,
    DynVgae,
    Arga,
    Arvga,
    Longae,
    Sdne,
    MlpGae,
    Netra,
    Esrf,
    Relearn,
    Deepwalk,
    CommonNeighboursModel,
    SpectralModel,
    Autorec,
    Cfn,
    Acf,
    Cdae,
    Mdae,
    Aacf,
    Gate,
    CfNade,
    Rbm,
    Cdl,
    Cdr,
    Dcf,
    Hrcd,
    Convmf,
    Deepconn,
    AttCnn,
    TagCnn,
    Vbpr,
    Vpoi,
    AudioCnn,
    TextCnn,
    Ncf,
    Cccfnet,
    Nscr,
    WideDeep,
    Deepfm,
    Dssm,
    Youtube,
    AttentiveCf,
    Din,
    Gru4rec,
    Rrn,
    Irgan,
    Timesvdpp,
    Lightgcn,
    Multvae,
    EaseModel,
    Knn,
    Svdpp,
    Pmf,
    Mf,
    BiasesModel,
    PopularityModel,
]
PRESETS = {model.describe()["name"]: model for model in _ALL}


def preset(name: str, code: object = None) -> type[Model]:
    """``code`` is what the option ``--model`` read, if the name is that of a user's class."""
    if names_code(name):
        if not isinstance(code, UserCode):
            return Unnamed
        return with_code(own) if issubclass(own := code.load(), Model) else Custom
    if name == "blend":
        return Blend
    if name not in PRESETS:
        raise UserError(f"Unknown model '{name}'. {suggest(name, PRESETS)}")
    return PRESETS[name]


def baselines(graph: Graph) -> dict[Task, Model]:
    """What every run is compared with."""
    rating: dict[Task, Model] = {"rating": BiasesModel().resolved(graph)} if graph.scale else {}
    return rating | {"ranking": PopularityModel()}
