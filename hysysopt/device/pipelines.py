"""numba's compiler for the CPU, without the work that kernels gain nothing from.

numba optimises each helper of a kernel, and turns it into machine code, before it does the same for
each function that calls it. Helpers nest several deep and never run on their own, so here they stay
in LLVM's intermediate code. The code that unpacks a kernel's Python arguments is often longer than
the kernel, and runs once a call, so it is not optimised. Two of numba's passes are left out, so a
kernel can have no inner function or comprehension, and must write ``record.field``.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes


class _Compiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        """Leave out the passes for array expressions and inner functions, which kernels lack."""
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        idle = NopythonRewrites, InlineClosureLikes
        pipeline.passes = [each for each in pipeline.passes if each[0] not in idle]
        pipeline.finalize()
        return [pipeline]


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """numba would also set up the passes for each function that is only declared."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _IntermediateCode(_Library):
    """A library that can be linked into others, but not run."""

    @property
    def codegen(self) -> Any:
        """numba would patch the machine code with a Python object, and here there is no code."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        """Leave that to the kernel. The passes over single functions still shorten the code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class HelperCompiler(_Compiler):
    """numba's compiler for a function that needs no Python objects and is only ever inlined."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _IntermediateCode(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _WithPlainWrapper(_Library):
    """A library in which the functions that Python calls are not optimised."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.blocks and function.name.startswith("_ZN7cpython"):
                function.attributes.add("optnone")
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)


class KernelCompiler(_Compiler):
    """numba's compiler for a kernel."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _WithPlainWrapper(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)
