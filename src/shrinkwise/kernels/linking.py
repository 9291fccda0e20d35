"""A Numba pipeline for functions that only kernels call, which takes a third off the time to compile.

Numba optimizes and assembles each such function alone, and again inside every caller above it. Here that is done once,
in the kernel. The overridden methods are not public, so only the releases in CHECKED get them.
"""

from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

CHECKED = {(0, 68)}


class _LinkedLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._finalized = True
        if self._get_module_for_linking() is not self._final_module:  # callers get a copy
            for function in self._final_module.functions:
                if not function.is_declaration:
                    function.linkage = "available_externally"  # for which no machine code is made


class _LinkingCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


PIPELINE = _LinkingCompiler if numba.version_info.short in CHECKED else Compiler
