/* Assembly that watches the registers around a call of any signature.
 *
 * watch_registers stands in for `watched`. It puts `marks` in each register that some convention preserves and
 * that has no argument, calls on with the same stack, and leaves what it finds afterwards in `found`.
 * note_chain stands in for `chain_target`. */
void watch_registers(void), note_chain(void), spoil_registers(void);
thunkit_function watched, chain_target;
void *seen_chain;
uint64_t own[32], marks[32], found[32];

#ifdef __x86_64__
#ifdef _WIN32
#define SECOND_CONVENTION "sysv64"
#define VOLATILE_VECTORS "0, 1, 2, 3, 4, 5"
#define VOLATILE_INTEGERS "rax, rcx, rdx, r8, r9, r10, r11"
#else
#define SECOND_CONVENTION "win64"
#define VOLATILE_VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define VOLATILE_INTEGERS "rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11"
#endif

/* rsi, rdi, xmm6 and xmm7 may have arguments, so they keep their values, which are only compared. */
#define EACH(integer, vector)                                                                  \
  ".set at, 0; .irp r, rbx, rbp, r12, r13, r14, r15; " integer "; .set at, at + 8; .endr;"     \
  ".irp r, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15; " vector "; .set at, at + 16; .endr;"
#define UNMARKED(to) "mov [rip + " to " + 176], rsi; mov [rip + " to " + 184], rdi; movups [rip + " to " + 192], xmm6; movups [rip + " to " + 208], xmm7;"
__asm__(".intel_syntax noprefix; .text\n"
        "watch_registers: pop qword ptr [rip + own + 248]; mov [rip + marks + 224], rsp;"
        EACH("mov [rip + own + at], \\r; mov \\r, [rip + marks + at]", "movups [rip + own + at], \\r; movups \\r, [rip + marks + at]")
        UNMARKED("marks") "call [rip + watched]; mov [rip + found + 224], rsp;" UNMARKED("found")
        EACH("mov [rip + found + at], \\r; mov \\r, [rip + own + at]", "movups [rip + found + at], \\r; movups \\r, [rip + own + at]")
        "push qword ptr [rip + own + 248]; ret\n"
        "note_chain: mov [rip + seen_chain], r10; jmp [rip + chain_target]\n"
        "spoil_registers: .irp r, " VOLATILE_INTEGERS "; mov \\r, -1; .endr; .irp n, " VOLATILE_VECTORS "; pcmpeqd xmm\\n, xmm\\n; .endr; ret\n"
        ".att_syntax");

static const char *check_registers(bool has_second_convention) {
  bool is_microsoft = has_second_convention == (SECOND_CONVENTION[0] == 'w');
  unsigned short status;
  __asm__ volatile("fnstsw %0" : "=m"(status));
  if (status & 0x3840) return "the x87 stack is unbalanced";
  return memcmp(marks, found, is_microsoft ? 224 : 48) ? "a callee-saved register changed" : NULL;
}

#define PIN_REGISTERS                                                                                  \
  register int64_t a __asm__("rbx") = 1, b __asm__("r12") = 2, c __asm__("r13") = 3, d __asm__("r14") = 4, \
                     e __asm__("r15") = 5;                                                             \
  __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e))
#elif defined __i386__
#define SECOND_CONVENTION (const char *)NULL

/* The program is not position-independent. */
#define EACH(line) ".set at, 0; .irp r, ebx, esi, edi, ebp; " line "; .set at, at + 8; .endr;"
__asm__(".intel_syntax noprefix; .text\n"
        "watch_registers: pop dword ptr [own + 248]; mov [marks + 224], esp;" EACH("mov [own + at], \\r; mov \\r, [marks + at]")
        "call [watched]; mov [found + 224], esp;" EACH("mov [found + at], \\r; mov \\r, [own + at]")
        "push dword ptr [own + 248]; ret\n"
        "note_chain: mov [seen_chain], ecx; jmp [chain_target]\n"
        "spoil_registers: .irp r, eax, ecx, edx; mov \\r, -1; .endr; .irp n, 0, 1, 2, 3, 4, 5, 6, 7; pcmpeqd xmm\\n, xmm\\n; .endr; ret\n"
        ".att_syntax");

static const char *check_registers(bool) {
  unsigned short status;
  __asm__ volatile("fnstsw %0" : "=m"(status));
  if (status & 0x3840) return "the x87 stack is unbalanced";
  for (int at = 0; at < 4; at++)
    if ((uint32_t)marks[at] != (uint32_t)found[at]) return "a callee-saved register changed";
  return NULL;
}

#define PIN_REGISTERS                                                                          \
  register int a __asm__("ebx") = 1, b __asm__("esi") = 2, c __asm__("edi") = 3, d = 4, e = 5; \
  __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c))
#else
#define SECOND_CONVENTION (const char *)NULL

#define EACH(line)                                                                                      \
  ".set at, 0; .irp r, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, d8, d9, d10, d11, d12, d13, d14, d15\n" \
  line "; .set at, at + 8\n.endr\n"
#define AT(register, name) "adrp " register ", " name "; add " register ", " register ", :lo12:" name "\n"
__asm__(".text\n"
        "watch_registers:" AT("x9", "own") AT("x10", "marks") "str x30, [x9, 248]\n"
        EACH("str \\r, [x9, at]; ldr \\r, [x10, at]")
        AT("x9", "watched") "ldr x16, [x9]; blr x16\n" AT("x9", "own") AT("x10", "found")
        EACH("str \\r, [x10, at]; ldr \\r, [x9, at]")
        "ldr x30, [x9, 248]; ret\n"
        "note_chain:" AT("x9", "seen_chain") "str x18, [x9]\n" AT("x9", "chain_target") "ldr x16, [x9]; br x16\n"
        "spoil_registers: .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\nmov x\\n, -1\n.endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\nmovi v\\n\\().16b, 7\n.endr\nret\n");

static const char *check_registers(bool) { return memcmp(marks, found, 19 * 8) ? "a callee-saved register changed" : NULL; }

#define PIN_REGISTERS                                                                                  \
  register int64_t a __asm__("x19") = 1, b __asm__("x22") = 2, c __asm__("x25") = 3, d __asm__("x28") = 4; \
  register double e __asm__("d12") = 5;                                                                \
  __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+w"(e))
#endif

/* The bytes of stack that the last call freed. */
#define FREED ((uint32_t)(found[28] - marks[28]))

#define ARE_REGISTERS_PINNED (a == 1 && b == 2 && c == 3 && d == 4 && e == 5)

__attribute__((constructor)) static void choose_marks(void) {
  for (int at = 0; at < 32; at++) marks[at] = 0x0123456789abcdef * (at + 1);
}
