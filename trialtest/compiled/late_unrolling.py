"""A Numba pipeline for kernels that are always inlined: it leaves their loops as they are.

Numba optimizes each function alone first. LLVM would then unroll loops of unknown length, and
refuse to unroll them again in the caller, where their length is known.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes


class _Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.function.attributes.add("optsize")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "trialtest_lowering"
    lowering_class = _Lower


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        usual = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        usual.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, description)
            for each, description in usual.passes
        ]
        usual.finalize()
        return [usual]
