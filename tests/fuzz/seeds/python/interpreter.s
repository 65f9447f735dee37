# gcc -shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro,--build-id=none interpreter.s -o interpreter
	.globl _PyEval_EvalFrameDefault, Py_Version, PyCode_Type
_PyEval_EvalFrameDefault:
	.cfi_startproc
	.rept 9
	{disp32} jne cold + 1
	.endr
	.cfi_endproc
	.size _PyEval_EvalFrameDefault, . - _PyEval_EvalFrameDefault
cold:	.cfi_startproc
	nop
	ret
	.cfi_endproc
last:	.cfi_startproc
	ret
	.cfi_endproc
	.data
Py_Version: .quad 0x030b02f0
	.size Py_Version, 8
PyCode_Type: .quad 0, 0, 0, 0, 184, 0, 0, 0
	.size PyCode_Type, 64
