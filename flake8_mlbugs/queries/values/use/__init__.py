"""Whether what a program makes or sets is ever put to use: a result, a layer, a setting, an option."""

from flake8_mlbugs.queries.values.use.arguments import slipped_arguments
from flake8_mlbugs.queries.values.use.layers import Bypass, bypassed_layers, unchained_layers
from flake8_mlbugs.queries.values.use.options import converted_by_bool, is_never_read, options_of
from flake8_mlbugs.queries.values.use.settings import idle_settings
from flake8_mlbugs.queries.values.use.sharing import shared_layers
from flake8_mlbugs.queries.values.use.twins import Twin, wrong_twins
