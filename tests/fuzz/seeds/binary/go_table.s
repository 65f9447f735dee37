# The source of `go_table`: the smallest file with Go 1.20's table, and one inlined call in it.
# gcc -nostdlib -static -Wl,-n,-e,text go_table.s -o go_table
# With -Wa,--defsym,SINCE_1_27=1 it is `go_table_1_27`.
	.text
text:	.fill 64, 1, 0x90
	.section .rodata
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 1, text, names - header, units - header, files - header, tables - header, index - header
names:	.asciz "main.outer"
inner:	.asciz "main.inner"
units:	.long 0
files:	.asciz "main.go"
tables:	.byte 0
sp:	.byte 2, 4, 48, 60, 0
file:	.byte 2, 64, 0
line:	.byte 22, 32, 20, 32, 0
inline:	.byte 0, 32, 2, 32, 0
index:	.long 0, record - index, 64
record:	.long 0, 0, 0, 0, sp - tables, file - tables, line - tables, 3, 0, 10
	.byte 0, 0, 0, 4
	.long 0, 0, inline - tables, -1, -1, -1, 0
tree:	.long 0, inner - names, 8, 20
	.section .noptrdata, "aw"
	.quad header, names, 22, 22
	.fill 18, 8, 0
	.quad text
	.fill 16, 8, 0
.ifdef SINCE_1_27
	.fill 3, 8, 0
.endif
	.quad header, tree
