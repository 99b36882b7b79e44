//! The typedefs and structs of standard C, the systems and the compilers, which pasted text uses undefined.
//!
//! The tests compare them with the real headers, but for Apple's.

use crate::types::Target;

/// Lines of `names = definition`. An empty definition is opaque.
pub type Table = &'static str;

/// What the compiler itself knows, so that even a preprocessed header does not define it.
pub const COMPILER: Table = "
    __int128_t = __int128
    __uint128_t = unsigned __int128
    _Float32 = float
    _Float32x _Float64 = double
    _Float64x __float80 = long double
";

const STANDARD: Table = "
    bool = _Bool
    int8_t int_least8_t int_fast8_t = signed char
    uint8_t uint_least8_t uint_fast8_t char8_t u_char u_int8_t = unsigned char
    int16_t int_least16_t = short
    uint16_t uint_least16_t char16_t u_short ushort u_int16_t in_port_t sa_family_t = unsigned short
    int32_t int_least32_t sig_atomic_t errno_t = int
    uint32_t uint_least32_t char32_t u_int uint u_int32_t in_addr_t = unsigned
    u_long ulong = unsigned long
    float_t = float
    double_t = double
    div_t = struct { int quot, rem; }
    ldiv_t = struct { long quot, rem; }
    lldiv_t = struct { long long quot, rem; }
    imaxdiv_t = struct { intmax_t quot, rem; }
    max_align_t = struct { long long integer; long double real; }
    va_list __gnuc_va_list = __builtin_va_list
    FILE DIR =
    struct+in_addr = struct { in_addr_t s_addr; }
    struct+timespec = struct { time_t tv_sec; long tv_nsec; }
";

const LINUX_64: Table = "
    int64_t int_least64_t int_fast16_t int_fast32_t int_fast64_t intmax_t intptr_t ptrdiff_t ssize_t = long
    off64_t loff_t blkcnt64_t = long
    uint64_t u_int64_t uint_least64_t uint_fast16_t uint_fast32_t uint_fast64_t uintmax_t uintptr_t = unsigned long
    size_t dev_t ino64_t eventfd_t = unsigned long
    pthread_rwlock_t = struct { long words[7]; }
    pthread_barrier_t = struct { long words[4]; }
";

const I686_LINUX: Table = "
    int64_t int_least64_t int_fast64_t intmax_t off64_t loff_t blkcnt64_t = long long
    uint64_t u_int64_t uint_least64_t uint_fast64_t uintmax_t dev_t ino64_t eventfd_t = unsigned long long
    int_fast16_t int_fast32_t intptr_t ptrdiff_t ssize_t = int
    uint_fast16_t uint_fast32_t uintptr_t size_t nlink_t = unsigned
    wchar_t blksize_t = long
    float_t double_t = long double
    max_align_t = struct { long long integer; long double real; __float128 quad; }
    fexcept_t = unsigned short
    fenv_t = struct { unsigned words[7]; }
    jmp_buf sigjmp_buf = struct { long words[39]; } [1]
    pthread_mutex_t mtx_t = struct { long words[6]; }
    pthread_attr_t = struct { long words[9]; }
    pthread_rwlock_t = struct { long words[8]; }
    pthread_barrier_t = struct { long words[5]; }
    pthread_mutexattr_t pthread_condattr_t = struct { int word; }
";

const LINUX: Table = "
    off_t time_t clock_t suseconds_t blkcnt_t Lmid_t = long
    ino_t fsblkcnt_t fsfilcnt_t rlim_t nfds_t pthread_t thrd_t wctype_t msgqnum_t msglen_t shmatt_t = unsigned long
    pid_t key_t clockid_t mqd_t nl_item regoff_t error_t pthread_once_t pthread_spinlock_t = int
    uid_t gid_t id_t mode_t useconds_t socklen_t wint_t speed_t tcflag_t pthread_key_t tss_t idtype_t = unsigned
    cc_t = unsigned char
    timer_t iconv_t nl_catd = void *
    caddr_t = char *
    wctrans_t = const int *
    locale_t = struct __locale_struct *
    sighandler_t sig_t = void (*)(int)
    comparison_fn_t __compar_fn_t = int (*)(const void *, const void *)
    mbstate_t = struct { int count, value; }
    fpos_t = struct { off_t position; mbstate_t state; }
    sigset_t cpu_set_t = struct { unsigned long bits[128 / sizeof(long)]; }
    fd_set = struct { long fds_bits[128 / sizeof(long)]; }
    stack_t = struct { void *ss_sp; int ss_flags; size_t ss_size; }
    pthread_cond_t cnd_t = struct { long words[48 / sizeof(long)]; }
    sem_t = struct { long words[4]; }
    union+sigval = union { int sival_int; void *sival_ptr; }
    struct+timeval = struct { time_t tv_sec; suseconds_t tv_usec; }
    struct+iovec = struct { void *iov_base; size_t iov_len; }
    struct+pollfd = struct { int fd; short events, revents; }
    struct+rlimit = struct { rlim_t rlim_cur, rlim_max; }
    struct+tm = struct { int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst; long tm_gmtoff; const char *tm_zone; }
";

const X86_64_LINUX: Table = "
    wchar_t = int
    nlink_t = unsigned long
    blksize_t = long
    fexcept_t = unsigned short
    fenv_t = struct { unsigned words[8]; }
    jmp_buf sigjmp_buf = struct { long words[25]; } [1]
    pthread_mutex_t mtx_t = struct { long words[5]; }
    pthread_attr_t = struct { long words[7]; }
    pthread_mutexattr_t pthread_condattr_t = struct { int word; }
";

const X86_VECTORS: Table = "
    __m64 = int __attribute__((vector_size(8)))
    __m128 = float __attribute__((vector_size(16)))
    __m256 = float __attribute__((vector_size(32)))
    __m512 = float __attribute__((vector_size(64)))
    __m128d = double __attribute__((vector_size(16)))
    __m256d = double __attribute__((vector_size(32)))
    __m512d = double __attribute__((vector_size(64)))
    __m128i = long long __attribute__((vector_size(16)))
    __m256i = long long __attribute__((vector_size(32)))
    __m512i = long long __attribute__((vector_size(64)))
    __m128h = _Float16 __attribute__((vector_size(16)))
    __m256h = _Float16 __attribute__((vector_size(32)))
    __m512h = _Float16 __attribute__((vector_size(64)))
";

const NEON: Table = "
    int8x8_t = signed char __attribute__((vector_size(8)))
    int8x16_t = signed char __attribute__((vector_size(16)))
    uint8x8_t = unsigned char __attribute__((vector_size(8)))
    uint8x16_t = unsigned char __attribute__((vector_size(16)))
    int16x4_t = short __attribute__((vector_size(8)))
    int16x8_t = short __attribute__((vector_size(16)))
    uint16x4_t = unsigned short __attribute__((vector_size(8)))
    uint16x8_t = unsigned short __attribute__((vector_size(16)))
    int32x2_t = int __attribute__((vector_size(8)))
    int32x4_t = int __attribute__((vector_size(16)))
    uint32x2_t = unsigned __attribute__((vector_size(8)))
    uint32x4_t = unsigned __attribute__((vector_size(16)))
    int64x1_t = int64_t __attribute__((vector_size(8)))
    int64x2_t = int64_t __attribute__((vector_size(16)))
    uint64x1_t = uint64_t __attribute__((vector_size(8)))
    uint64x2_t = uint64_t __attribute__((vector_size(16)))
    float16x4_t = _Float16 __attribute__((vector_size(8)))
    float16x8_t = _Float16 __attribute__((vector_size(16)))
    float32x2_t = float __attribute__((vector_size(8)))
    float32x4_t = float __attribute__((vector_size(16)))
    float64x1_t = double __attribute__((vector_size(8)))
    float64x2_t = double __attribute__((vector_size(16)))
";

const AARCH64_LINUX: Table = "
    wchar_t nlink_t fexcept_t = unsigned
    blksize_t = int
    fenv_t = struct { unsigned words[2]; }
    jmp_buf sigjmp_buf = struct { long words[39]; } [1]
    pthread_mutex_t mtx_t = struct { long words[6]; }
    pthread_attr_t = struct { long words[8]; }
    pthread_mutexattr_t pthread_condattr_t = struct { int words[2]; }
";

const APPLE: Table = "
    int64_t int_least64_t int_fast64_t off_t = long long
    uint64_t uint_least64_t uint_fast64_t = unsigned long long
    intmax_t intptr_t ptrdiff_t ssize_t time_t NSInteger CFIndex = long
    uintmax_t uintptr_t size_t clock_t NSUInteger = unsigned long
    wchar_t wint_t pid_t = int
    uid_t gid_t socklen_t = unsigned
    mode_t = unsigned short
    CGFloat = double
";

const WINDOWS: Table = "
    int64_t int_least64_t int_fast64_t intmax_t intptr_t ptrdiff_t ssize_t time_t = long long
    uint64_t uint_least64_t uint_fast64_t uintmax_t uintptr_t size_t rsize_t = unsigned long long
    wchar_t wint_t wctype_t = unsigned short
    clock_t off_t = long
    struct+tm = struct { int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst; }
    VOID = void
    CHAR = char
    WCHAR OLECHAR = wchar_t
    INT8 = signed char
    BYTE UCHAR BOOLEAN UINT8 = unsigned char
    SHORT INT16 = short
    WORD USHORT UINT16 ATOM LANGID = unsigned short
    BOOL WINBOOL INT INT32 LONG32 HFILE = int
    UINT UINT32 ULONG32 DWORD32 = unsigned
    LONG HRESULT NTSTATUS LSTATUS = long
    DWORD ULONG COLORREF LCID LCTYPE ACCESS_MASK REGSAM = unsigned long
    LONGLONG LONG64 INT64 INT_PTR LONG_PTR SSIZE_T LPARAM LRESULT = long long
    ULONGLONG DWORDLONG DWORD64 ULONG64 UINT64 UINT_PTR ULONG_PTR DWORD_PTR SIZE_T WPARAM SOCKET = unsigned long long
    FLOAT = float
    DOUBLE = double
    PVOID LPVOID HANDLE HINSTANCE HMODULE HWND HKEY HDC HMENU HICON HCURSOR HBRUSH HBITMAP HFONT HPEN HRGN = void *
    HGDIOBJ HGLOBAL HLOCAL HMONITOR HHOOK HRSRC HKL SC_HANDLE PSID = void *
    LPCVOID = const void *
    LPSTR PSTR PCHAR LPCH = char *
    LPCSTR PCSTR LPCCH = const char *
    LPWSTR PWSTR PWCHAR LPWCH LPOLESTR BSTR = wchar_t *
    LPCWSTR PCWSTR LPCWCH LPCOLESTR = const wchar_t *
    PBYTE LPBYTE PUCHAR PBOOLEAN = BYTE *
    PWORD LPWORD PUSHORT = WORD *
    PBOOL LPBOOL PINT LPINT = int *
    PUINT = UINT *
    PLONG LPLONG = LONG *
    PDWORD LPDWORD PULONG = DWORD *
    PULONGLONG PULONG_PTR PDWORD_PTR PSIZE_T = ULONGLONG *
    PHANDLE LPHANDLE PHKEY = HANDLE *
    FARPROC = INT_PTR (*)(void)
    LPTHREAD_START_ROUTINE = DWORD (*)(void *)
    WNDPROC = LRESULT (*)(HWND, UINT, WPARAM, LPARAM)
    LARGE_INTEGER = union { LONGLONG QuadPart; struct { DWORD LowPart; LONG HighPart; }; }
    ULARGE_INTEGER = union { ULONGLONG QuadPart; struct { DWORD LowPart, HighPart; }; }
    FILETIME = struct { DWORD dwLowDateTime, dwHighDateTime; }
    SYSTEMTIME = struct { WORD wYear, wMonth, wDayOfWeek, wDay, wHour, wMinute, wSecond, wMilliseconds; }
    GUID IID CLSID = struct { ULONG Data1; USHORT Data2, Data3; UCHAR Data4[8]; }
    POINT = struct { LONG x, y; }
    SIZE = struct { LONG cx, cy; }
    RECT = struct { LONG left, top, right, bottom; }
    COORD = struct { SHORT X, Y; }
    SECURITY_ATTRIBUTES = struct { DWORD nLength; LPVOID lpSecurityDescriptor; BOOL bInheritHandle; }
    OVERLAPPED = struct { ULONG_PTR Internal, InternalHigh; DWORD Offset, OffsetHigh; HANDLE hEvent; }
    PLARGE_INTEGER = LARGE_INTEGER *
    PULARGE_INTEGER = ULARGE_INTEGER *
    PFILETIME LPFILETIME = FILETIME *
    PSYSTEMTIME LPSYSTEMTIME = SYSTEMTIME *
    LPGUID = GUID *
    REFGUID REFIID REFCLSID = const GUID *
    PPOINT LPPOINT = POINT *
    PRECT LPRECT = RECT *
    LPCRECT = const RECT *
    PSECURITY_ATTRIBUTES LPSECURITY_ATTRIBUTES = SECURITY_ATTRIBUTES *
    LPOVERLAPPED = OVERLAPPED *
";

const WINDOWS_32: Table = "
    intptr_t ptrdiff_t ssize_t INT_PTR = int
    uintptr_t size_t rsize_t UINT_PTR WPARAM SOCKET = unsigned
    LONG_PTR SSIZE_T LPARAM LRESULT = long
    ULONG_PTR DWORD_PTR SIZE_T = unsigned long
    PULONG_PTR PDWORD_PTR PSIZE_T = ULONG_PTR *
    FARPROC = INT_PTR (__stdcall *)(void)
    LPTHREAD_START_ROUTINE = DWORD (__stdcall *)(void *)
    WNDPROC = LRESULT (__stdcall *)(HWND, UINT, WPARAM, LPARAM)
";

/// A later table overrides an earlier one.
pub fn tables(target: Target) -> &'static [Table] {
    match target {
        Target::X86_64Linux => &[COMPILER, STANDARD, LINUX, LINUX_64, X86_64_LINUX, X86_VECTORS],
        Target::Aarch64Linux => &[COMPILER, STANDARD, LINUX, LINUX_64, AARCH64_LINUX, NEON],
        Target::X86_64WindowsGnu | Target::X86_64WindowsMsvc => &[COMPILER, STANDARD, WINDOWS, X86_VECTORS],
        Target::I686Linux => &[COMPILER, STANDARD, LINUX, I686_LINUX, X86_VECTORS],
        Target::I686WindowsMsvc => &[COMPILER, STANDARD, WINDOWS, WINDOWS_32, X86_VECTORS],
        Target::Aarch64Apple => &[COMPILER, STANDARD, APPLE, NEON],
    }
}
