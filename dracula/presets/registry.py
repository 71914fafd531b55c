"""The presets, by the name that a config gives them."""

from dracula.presets.base import Preset
from dracula.presets.galaxy import GALAXY
from dracula.presets.quasar import QUASAR
from dracula.presets.star import STAR
from dracula.presets.supernova import SUPERNOVA
from dracula.presets.transient import TRANSIENT

PRESETS: dict[str, Preset] = {preset.name: preset for preset in (SUPERNOVA, TRANSIENT, STAR, GALAXY, QUASAR)}
