# The binder of `thunkit stubs`. The command carries it assembled, so as to need no assembler on any host.
# After a change, run: x86_64-linux-gnu-as x86_64.s -o x86_64.o
#
# The fields of a function's record, which follows its stub. Each distance is from the record's start.
	.set STUB_SIZE, 32
	.set TO_WORD, 0
	.set TO_LIBRARY, 4
	.set TO_VERSION, 8		# 0 if it has none
	.set NAME, 12
# The fields of a library's.
	.set HANDLE, 0
	.set OPENING, 8
	.set FILE, 16

	.set RTLD_LAZY_GLOBAL, 0x101
	.set VECTORS, 0x46		# for xsave: the three parts of vector registers 0 to 15
	.set UPPER_PARTS, 0x44
	.set LEAF_1, 0			# as <sys/platform/x86.h> numbers them
	.set LEAF_D_1, 3
	.set OSXSAVE, 27		# of ecx in the first
	.set XGETBV_1, 2		# of eax in the second
# The values of `saving`, which is 0 at first. The one after WIDE says that xgetbv tells which parts are in use.
	.set NARROW, 1
	.set WIDE, 2

	.intel_syntax noprefix
	.weak thunkit_stubs_missing, __x86_get_cpuid_feature_leaf

	.macro function name
	.p2align 4
	.type \name, @function
\name:	.cfi_startproc
	.endm

	.macro hidden name
	.weak \name
	.hidden \name
	function \name
	endbr64
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm

	.macro save register
	push \register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
	.endm

	.macro restore register
	pop \register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
	.endm

	.text
# Gives the function of the record in rdi, or null. Nothing is remembered while any call is still opening the
# library, since another thread could then run ahead of its constructors.
	function find
	save rbx
	save r12
	save r13
	mov rbx, rdi
	movsxd r12, dword ptr [rbx + TO_LIBRARY]
	add r12, rbx
	mov rax, [r12 + HANDLE]
	mov r13, rax			# not null if the result is to be remembered
	test rax, rax
	jnz 1f
	lock inc dword ptr [r12 + OPENING]
	lea rdi, [r12 + FILE]
	mov esi, RTLD_LAZY_GLOBAL
	call dlopen@PLT
	lock dec dword ptr [r12 + OPENING]
	cmovz r13, rax
	test rax, rax
	jz 4f
	test r13, r13
	jz 1f
	mov [r12 + HANDLE], rax
1:	mov rdi, rax
	lea rsi, [rbx + NAME]
	mov edx, [rbx + TO_VERSION]
	test edx, edx
	jz 2f
	add rdx, rbx
	call dlvsym@PLT
	jmp 3f
2:	call dlsym@PLT
3:	test rax, rax
	jz 4f
	test r13, r13
	jz 4f
	movsxd rcx, dword ptr [rbx + TO_WORD]
	mov [rbx + rcx], rax
4:	restore r13
	restore r12
	restore rbx
	ret
	end find

# bool thunkit_stubs_available(void (*stub)(void));
	hidden thunkit_stubs_available
	save rbx
	add rdi, STUB_SIZE
	call find
	test rax, rax
	setnz al
	movzx eax, al
	restore rbx
	ret
	end thunkit_stubs_available

# Gives the function of the record in rdi, or the handler's stand-in, or ends the program.
	function resolve
	save rbx
	save r12
	save r13
	mov rbx, rdi
	call find
	test rax, rax
	jnz 2f
	movsxd r12, dword ptr [rbx + TO_LIBRARY]
	lea r12, [rbx + r12 + FILE]
	mov r13, [rip + thunkit_stubs_missing@GOTPCREL]
	test r13, r13
	jz 3f
	call dlerror@PLT
	mov rdi, r12
	lea rsi, [rbx + NAME]
	mov rdx, rax
	call r13
	test rax, rax
	jz 1f
	movsxd rcx, dword ptr [rbx + TO_WORD]
	mov [rbx + rcx], rax
	jmp 2f
1:	mov rdi, rbx			# The handler may have put the library in place.
	call find
	test rax, rax
	jz 3f
2:	.cfi_remember_state
	restore r13
	restore r12
	restore rbx
	ret
	.cfi_restore_state
3:	call dlerror@PLT
	mov edi, 2
	lea rsi, [rip + message]
	lea rdx, [rbx + NAME]
	mov rcx, r12
	mov r8, rax
	xor eax, eax
	call dprintf@PLT
	call abort@PLT
	end resolve

# Sets `saving`. It leaves the vectors alone, and asks glibc if it can, since a hypervisor makes cpuid slow.
	function probe
	save rbx
	cmp qword ptr [rip + __x86_get_cpuid_feature_leaf@GOTPCREL], 0
	jne 1f
	mov eax, 1
	cpuid
	xor ebx, ebx
	jmp 2f
1:	mov edi, LEAF_D_1
	call [rip + __x86_get_cpuid_feature_leaf@GOTPCREL]
	mov ebx, [rax]
	mov edi, LEAF_1
	call [rip + __x86_get_cpuid_feature_leaf@GOTPCREL]
	mov ecx, [rax + 8]
2:	mov al, NARROW
	bt ecx, OSXSAVE
	jnc 3f
	bt ebx, XGETBV_1
	adc al, WIDE - NARROW
3:	mov [rip + saving], al
	restore rbx
	ret
	end probe

# Sets the zero flag if the vectors' upper parts are all clean.
	.macro test_upper_parts
	mov ecx, 1
	xgetbv
	test al, UPPER_PARTS
	.endm

# Entered from a stub, with its record in r11. It keeps every argument register and errno. xsave takes as long
# as the rest of a binding, so it runs only if the vectors may have upper parts.
#
#   rbp - 72    rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
#   rbp - 80    the address of errno
#   rbp - 84    its value
#   rbp - 88    whether xsave ran
#   rsp         the vectors
	hidden __thunkit_stubs_bind
	save rbp
	mov rbp, rsp
	.cfi_def_cfa_register rbp
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push \register
	.endr
	sub rsp, 16 + 2048
	and rsp, -64
	cmp byte ptr [rip + saving], 0
	jne 1f
	call probe
1:	mov byte ptr [rbp - 88], 0
	cmp byte ptr [rip + saving], WIDE
	jb 21f
	je 22f
	test_upper_parts
	jnz 22f
21:	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps [rsp + 16 * \n], xmm\n
	.endr
	jmp 3f
22:	mov byte ptr [rbp - 88], 1
	xor eax, eax
	lea rdi, [rsp + 512]
	mov ecx, 8
	rep stosq
	xor edx, edx
	mov eax, VECTORS
	xsave [rsp]
3:	call __errno_location@PLT
	mov [rbp - 80], rax
	mov eax, [rax]
	mov [rbp - 84], eax
	mov rdi, [rbp - 72]
	call resolve
	mov r11, rax
	mov rcx, [rbp - 80]
	mov eax, [rbp - 84]
	mov [rcx], eax
	cmp byte ptr [rbp - 88], 0
	jne 42f
	cmp byte ptr [rip + saving], NARROW
	je 41f
	test_upper_parts
	jz 41f
	vzeroupper
41:	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps xmm\n, [rsp + 16 * \n]
	.endr
	jmp 5f
42:	xor edx, edx
	mov eax, VECTORS
	xrstor [rsp]
5:	lea rsp, [rbp - 64]
	.irp register, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp
	pop \register
	.endr
	.cfi_def_cfa rsp, 8
	.cfi_restore rbp
	jmp r11
	end __thunkit_stubs_bind

	.lcomm saving, 1

	.section .rodata
message:
	.asciz "thunkit: cannot call `%s` of `%s`: %s\n"

	.section .note.GNU-stack, "", @progbits
# It suits indirect branch tracking and shadow stacks.
	.section .note.gnu.property, "a", @note
	.p2align 3
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000002, 4, 3, 0
