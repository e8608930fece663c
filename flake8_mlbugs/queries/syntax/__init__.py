"""How the user spelled something: words for messages, and edits for fixes."""

from flake8_mlbugs.domain.hints import name_of
from flake8_mlbugs.loading import imports_deferred
from flake8_mlbugs.source.bindings import assigned_in, statements_in, targets_of
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, imports, is_read, mentions, nodes_in, quote, spells

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.syntax.calls import (
        argument_texts,
        at_method,
        callee_text,
        has_comment,
        is_comprehension,
        is_passed_by_variable,
        is_written_beside,
        number_passed,
    )
    from flake8_mlbugs.queries.syntax.edits import may_stop_early, own_line_statement, source_of
    from flake8_mlbugs.queries.syntax.handlers import is_caught
    from flake8_mlbugs.queries.syntax.liveness import (
        identifiers_around,
        is_dead_store,
        keeps_only_the_last,
        only_computes,
        starts_a_nonlocal,
        updates_itself,
        variables_assigned,
    )
    from flake8_mlbugs.queries.syntax.mentions import (
        assignment_of,
        is_enclosed,
        names_given_to,
        names_in,
    )
    from flake8_mlbugs.queries.syntax.notebooks import (
        are_adjacent,
        in_notebook,
        may_be_shown,
        starts_top_level_statement,
    )
    from flake8_mlbugs.queries.syntax.operands import operand_node, operand_text
    from flake8_mlbugs.queries.syntax.wording import receiver_text
