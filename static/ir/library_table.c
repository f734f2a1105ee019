/* What each routine of the run-time libraries does. One that follows pointers further than an
 * effect can say, such as qsort, is left out, so that its code is analysed instead. */
#include "static/ir/library_table.h"

#define TAKES(integers, floats) .integer_arguments = (integers), .float_arguments = (floats)
#define PURE(integers, floats) .kind = ROUTINE_PURE, TAKES(integers, floats)
#define FORMATS(integers) PURE(integers, 0), .is_formatted = true
#define STATE(integers) .kind = ROUTINE_STATE, TAKES(integers, 0)
#define ALLOCATE(integers) .kind = ROUTINE_ALLOCATE, TAKES(integers, 0)
#define OPAQUE(what) .kind = (what), TAKES(6, 8)

#define READS(argument, extent) .reads = true, .pointer = (argument), extent
#define WRITES(argument, extent) .writes = true, .pointer = (argument), extent
#define UPDATES(argument, extent) .reads = true, .writes = true, .pointer = (argument), extent
#define BYTES(number) .count = ROUTINE_NO_ARGUMENT, .bytes = (number)
#define STRING BYTES(0)
#define REAL BYTES(LIBRARY_ONE_REAL)
#define COUNTED(argument) .count = (argument), .bytes = 1
#define WIDE_COUNTED(argument) .count = (argument), .bytes = 4
#define RETURNS_FIRST .returns_first_argument = true
/* No other iteration may use a block that one frees. Its first byte stands for the rest. */
#define RELEASE .kind = ROUTINE_RELEASE, TAKES(1, 0), .effects = {{WRITES(0, BYTES(1))}}

const RoutineFamily library_real_families[] = {
    {"acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs "
     "finite floor fpclassify gamma ilogb isinf isnan issignaling j0 j1 lgamma llogb llrint "
     "llround log log10 log1p log2 logb lrint lround nearbyint nextdown nextup pow10 rint round "
     "roundeven signbit significand sin sinh sqrt tan tanh tgamma trunc y0 y1 acospi asinpi "
     "atanpi cospi sinpi tanpi exp10m1 exp2m1 log10p1 log2p1 logp1 rsqrt",
     {PURE(0, 1)}},
    {"atan2 atan2pi copysign drem fdim fmax fmaximum fmaximum_mag fmaximum_num fmaxmag fmin "
     "fminimum fminimum_mag fminimum_num fminmag fmod hypot nextafter pow powr remainder scalb",
     {PURE(0, 2)}},
    {"fma", {PURE(0, 3)}},
    {"compoundn jn ldexp pown rootn scalbln scalbn yn", {PURE(1, 1)}},
    {"fromfp fromfpx ufromfp ufromfpx", {PURE(2, 1)}},
    {"frexp", {PURE(1, 1), .effects = {{WRITES(0, BYTES(4))}}}},
    {"modf", {PURE(1, 1), .effects = {{WRITES(0, REAL)}}}},
    {"remquo", {PURE(1, 2), .effects = {{WRITES(0, BYTES(4))}}}},
    {"sincos", {PURE(2, 1), .effects = {{WRITES(0, REAL)}, {WRITES(1, REAL)}}}},
    {"nan", {PURE(1, 0), .effects = {{READS(0, STRING)}}}},
    {0},
};

const RoutineFamily library_complex_families[] = {
    {"cabs cacos cacosh carg casin casinh catan catanh ccos ccosh cexp cimag clog clog10 conj "
     "cproj creal csin csinh csqrt ctan ctanh",
     {PURE(0, 2)}},
    {"cpow", {PURE(0, 4)}},
    {0},
};

const RoutineFamily library_families[] = {
    /* Memory and strings. */
    {"memcpy memmove",
     {PURE(3, 0), RETURNS_FIRST, .effects = {{READS(1, COUNTED(2))}, {WRITES(0, COUNTED(2))}}}},
    {"strncpy",
     {PURE(3, 0), RETURNS_FIRST, .effects = {{READS(1, STRING)}, {WRITES(0, COUNTED(2))}}}},
    {"mempcpy", {PURE(3, 0), .effects = {{READS(1, COUNTED(2))}, {WRITES(0, COUNTED(2))}}}},
    {"stpncpy", {PURE(3, 0), .effects = {{READS(1, STRING)}, {WRITES(0, COUNTED(2))}}}},
    {"bcopy", {PURE(3, 0), .effects = {{READS(0, COUNTED(2))}, {WRITES(1, COUNTED(2))}}}},
    {"wmemcpy wmemmove",
     {PURE(3, 0), RETURNS_FIRST,
      .effects = {{READS(1, WIDE_COUNTED(2))}, {WRITES(0, WIDE_COUNTED(2))}}}},
    {"memset", {PURE(3, 0), RETURNS_FIRST, .effects = {{WRITES(0, COUNTED(2))}}}},
    {"wmemset", {PURE(3, 0), RETURNS_FIRST, .effects = {{WRITES(0, WIDE_COUNTED(2))}}}},
    {"bzero explicit_bzero", {PURE(2, 0), .effects = {{WRITES(0, COUNTED(1))}}}},
    {"memcmp bcmp __memcmpeq strncmp strncasecmp",
     {PURE(3, 0), .effects = {{READS(0, COUNTED(2))}, {READS(1, COUNTED(2))}}}},
    {"wmemcmp wcsncmp",
     {PURE(3, 0), .effects = {{READS(0, WIDE_COUNTED(2))}, {READS(1, WIDE_COUNTED(2))}}}},
    {"memchr memrchr", {PURE(3, 0), .effects = {{READS(0, COUNTED(2))}}}},
    {"wmemchr", {PURE(3, 0), .effects = {{READS(0, WIDE_COUNTED(2))}}}},
    {"memmem", {PURE(4, 0), .effects = {{READS(0, COUNTED(1))}, {READS(2, COUNTED(3))}}}},
    {"strnlen", {PURE(2, 0), .effects = {{READS(0, COUNTED(1))}}}},
    {"strlen atoi atol atoll atof getenv secure_getenv",
     {PURE(1, 0), .effects = {{READS(0, STRING)}}}},
    {"strchr strrchr strchrnul rawmemchr index rindex",
     {PURE(2, 0), .effects = {{READS(0, STRING)}}}},
    {"strcmp strcasecmp strcoll strverscmp strstr strcasestr strspn strcspn strpbrk",
     {PURE(2, 0), .effects = {{READS(0, STRING)}, {READS(1, STRING)}}}},
    {"strcpy", {PURE(2, 0), RETURNS_FIRST, .effects = {{READS(1, STRING)}, {WRITES(0, STRING)}}}},
    {"stpcpy", {PURE(2, 0), .effects = {{READS(1, STRING)}, {WRITES(0, STRING)}}}},
    {"strcat", {PURE(2, 0), RETURNS_FIRST, .effects = {{READS(1, STRING)}, {UPDATES(0, STRING)}}}},
    {"strncat", {PURE(3, 0), RETURNS_FIRST, .effects = {{READS(1, STRING)}, {UPDATES(0, STRING)}}}},
    {"strtol strtoll strtoul strtoull strtoimax strtoumax",
     {PURE(3, 0), .effects = {{READS(0, STRING)}, {WRITES(1, BYTES(8))}}}},
    {"sprintf", {FORMATS(2), .effects = {{WRITES(0, STRING)}}}},
    {"snprintf", {FORMATS(3), .effects = {{WRITES(0, COUNTED(1))}}}},
    {"__sprintf_chk", {FORMATS(4), .effects = {{WRITES(0, STRING)}}}},
    {"__snprintf_chk", {FORMATS(5), .effects = {{WRITES(0, COUNTED(1))}}}},
    {"strtod strtof strtold", {PURE(2, 0), .effects = {{READS(0, STRING)}, {WRITES(1, BYTES(8))}}}},

    /* Functions of their registers alone. */
    {"__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc getpid getpagesize "
     "pthread_self fegetround omp_get_thread_num omp_get_num_threads omp_get_max_threads "
     "omp_get_num_procs omp_in_parallel __rust_no_alloc_shim_is_unstable_v2",
     {PURE(0, 0)}},
    {"abs labs llabs imaxabs ffs ffsl ffsll isalnum isalpha isblank iscntrl isdigit isgraph "
     "islower isprint ispunct isspace isupper isxdigit tolower toupper towlower towupper htonl "
     "htons ntohl ntohs sysconf __fdelt_chk __tls_get_addr",
     {PURE(1, 0)}},
    {"div ldiv lldiv difftime pthread_equal", {PURE(2, 0)}},
    {"lgamma_r lgammaf_r gamma_r gammaf_r", {PURE(1, 1), .effects = {{WRITES(0, BYTES(4))}}}},

    /* libgcc. */
    {"__popcountdi2 __paritydi2 __clzdi2 __ctzdi2 __clrsbdi2 __ffsdi2 __bswapsi2 __bswapdi2 "
     "__floatsitf __floatditf __floatunsitf __floatunditf",
     {PURE(1, 0)}},
    {"__popcountti2 __clzti2 __ctzti2 __floattidf __floattisf __floatuntidf __floatuntisf",
     {PURE(2, 0)}},
    {"__ashlti3 __ashrti3 __lshrti3", {PURE(3, 0)}},
    {"__multi3 __divti3 __udivti3 __modti3 __umodti3", {PURE(4, 0)}},
    {"__divmodti4 __udivmodti4", {PURE(5, 0), .effects = {{WRITES(4, BYTES(16))}}}},
    {"__fixdfti __fixsfti __fixunsdfti __fixunssfti __fixtfsi __fixtfdi __fixunstfsi __fixunstfdi "
     "__extendsftf2 __extenddftf2 __trunctfsf2 __trunctfdf2 __extendhfsf2 __truncsfhf2 "
     "__truncdfhf2 __negtf2",
     {PURE(0, 1)}},
    {"__addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 "
     "__unordtf2",
     {PURE(0, 2)}},
    {"__mulsc3 __muldc3 __divsc3 __divdc3", {PURE(0, 4)}},
    {"__powisf2 __powidf2", {PURE(1, 1)}},
    {"__powixf2", {PURE(1, 0), .stack_argument_bytes = 16}},
    {"__mulxc3 __divxc3", {PURE(0, 0), .stack_argument_bytes = 64}},

    /* libstdc++ and libgfortran. */
    {"_ZSt11_Hash_bytesPKvmm", {PURE(3, 0), .effects = {{READS(0, COUNTED(1))}}}},
    {"_gfortran_pow_i4_i4 _gfortran_pow_i4_i8 _gfortran_pow_i8_i4 _gfortran_pow_i8_i8",
     {PURE(2, 0)}},
    {"_gfortran_pow_r4_i8 _gfortran_pow_r8_i8 _gfortran_pow_c4_i4 _gfortran_pow_c4_i8",
     {PURE(1, 1)}},
    {"_gfortran_pow_c8_i4 _gfortran_pow_c8_i8", {PURE(1, 2)}},
    {"_gfortran_erfc_scaled_r4 _gfortran_erfc_scaled_r8", {PURE(0, 1)}},
    {"_gfortran_ishftc4 _gfortran_ishftc8", {PURE(3, 0)}},
    {"_gfortran_string_len_trim", {PURE(2, 0), .effects = {{READS(1, COUNTED(0))}}}},
    {"_gfortran_compare_string",
     {PURE(4, 0), .effects = {{READS(1, COUNTED(0))}, {READS(3, COUNTED(2))}}}},
    {"_gfortran_string_index _gfortran_string_scan _gfortran_string_verify",
     {PURE(5, 0), .effects = {{READS(1, COUNTED(0))}, {READS(3, COUNTED(2))}}}},
    {"_gfortran_concat_string",
     {PURE(6, 0),
      .effects = {{READS(3, COUNTED(2))}, {READS(5, COUNTED(4))}, {WRITES(1, COUNTED(0))}}}},

    /* The heap. posix_memalign returns a status, and stores the pointer. */
    {"malloc valloc pvalloc _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t "
     "__cxa_allocate_exception",
     {ALLOCATE(1)}},
    {"calloc aligned_alloc memalign _ZnwmSt11align_val_t _ZnamSt11align_val_t "
     "_ZnwmSt11align_val_tRKSt9nothrow_t _ZnamSt11align_val_tRKSt9nothrow_t "
     "__rust_alloc __rust_alloc_zeroed __rdl_alloc __rdl_alloc_zeroed",
     {ALLOCATE(2)}},
    {"strdup", {ALLOCATE(1), .effects = {{READS(0, STRING)}}}},
    {"realloc strndup", {ALLOCATE(2), .effects = {{READS(0, STRING)}}}},
    {"reallocarray", {ALLOCATE(3), .effects = {{READS(0, STRING)}}}},
    {"__rust_realloc __rdl_realloc", {ALLOCATE(4), .effects = {{READS(0, COUNTED(1))}}}},
    {"posix_memalign", {PURE(3, 0), .effects = {{WRITES(0, BYTES(8))}}}},
    {"free cfree __cxa_free_exception __rust_dealloc __rdl_dealloc", {RELEASE}},

    /* Generators whose state the caller holds. */
    {"rand_r", {PURE(1, 0), .effects = {{UPDATES(0, BYTES(4))}}}},
    {"erand48 nrand48 jrand48", {PURE(1, 0), .effects = {{UPDATES(0, BYTES(6))}}}},
    {"drand48_r lrand48_r mrand48_r",
     {PURE(2, 0), .effects = {{UPDATES(0, BYTES(24))}, {WRITES(1, BYTES(8))}}}},

    /* Hidden state, clocks included. */
    {"rand random drand48 lrand48 mrand48 arc4random clock omp_get_wtime "
     "_ZNSt6chrono3_V212steady_clock3nowEv _ZNSt6chrono3_V212system_clock3nowEv",
     {STATE(0)}},
    {"srand srandom srand48 arc4random_uniform fesetround strerror", {STATE(1)}},
    {"seed48 lcong48 localtime gmtime ctime asctime _gfortran_rand _gfortran_irand _gfortran_srand",
     {STATE(1), .effects = {{READS(0, STRING)}}}},
    {"strtok", {STATE(2), .effects = {{UPDATES(0, STRING)}, {READS(1, STRING)}}}},
    {"_gfortran_random_r4 _gfortran_cpu_time_4", {STATE(1), .effects = {{WRITES(0, BYTES(4))}}}},
    {"time _gfortran_random_r8 _gfortran_cpu_time_8",
     {STATE(1), .effects = {{WRITES(0, BYTES(8))}}}},
    {"gettimeofday", {STATE(2), .effects = {{WRITES(0, BYTES(16))}}}},
    {"clock_gettime", {STATE(2), .effects = {{WRITES(1, BYTES(16))}}}},
    {"_gfortran_arandom_r4 _gfortran_arandom_r8 _gfortran_random_seed_i4 _gfortran_random_seed_i8 "
     "_gfortran_system_clock_4 _gfortran_system_clock_8 setenv putenv unsetenv setlocale",
     {STATE(3)}},

    {"printf vprintf wprintf puts putchar perror scanf vscanf getchar gets",
     {OPAQUE(ROUTINE_IO), .uses_standard_stream = true}},
    {"fprintf dprintf vfprintf vdprintf fwprintf fputs putc "
     "fputc putw fwrite fflush fscanf vfscanf getc fgetc ungetc "
     "fgets getline getdelim fread fopen fopen64 fdopen freopen fclose fseek fseeko fseeko64 ftell "
     "ftello ftello64 rewind feof ferror clearerr setbuf setvbuf tmpfile popen pclose __overflow "
     "__uflow open open64 openat creat close read write pread pread64 pwrite pwrite64 readv writev "
     "lseek lseek64 fsync fdatasync ftruncate fcntl ioctl dup dup2 pipe stat stat64 fstat fstat64 "
     "lstat access unlink remove rename mkdir rmdir opendir readdir readdir64 closedir mmap mmap64 "
     "munmap mremap mprotect madvise msync socket connect accept accept4 bind listen send sendto "
     "sendmsg recv recvfrom recvmsg sendfile poll ppoll select pselect epoll_wait epoll_ctl sleep "
     "usleep nanosleep clock_nanosleep system fork vfork wait waitpid kill raise syscall syslog "
     "getrandom getrusage error error_at_line warn warnx",
     {OPAQUE(ROUTINE_IO)}},

    {"sched_yield flockfile funlockfile call_once __cxa_guard_acquire __cxa_guard_release "
     "__cxa_guard_abort",
     {OPAQUE(ROUTINE_SYNCHRONISE)}},

    {"abort exit _exit _Exit quick_exit longjmp _longjmp siglongjmp err errx verr verrx "
     "pthread_exit thrd_exit __assert __assert_fail __assert_perror_fail __stack_chk_fail "
     "__stack_chk_fail_local __chk_fail __fortify_fail __libc_fatal __libc_start_main "
     "_Unwind_Resume __cxa_throw __cxa_rethrow __cxa_bad_cast __cxa_bad_typeid __cxa_pure_virtual "
     "__cxa_deleted_virtual __cxa_call_unexpected __cxa_call_terminate "
     "__cxa_throw_bad_array_new_length __clang_call_terminate _ZSt9terminatev "
     "_gfortran_runtime_error _gfortran_runtime_error_at _gfortran_os_error _gfortran_os_error_at "
     "_gfortran_stop_string _gfortran_stop_numeric _gfortran_error_stop_string "
     "_gfortran_error_stop_numeric _gfortran_abort _gfortran_exit_i4 _gfortran_exit_i8 "
     "rust_begin_unwind __rust_alloc_error_handler",
     {OPAQUE(ROUTINE_NO_RETURN)}},
    {0},
};

/* A Rust path in its two manglings. */
#define RUST(path) " _ZN" path " _RNvNt*_" path

const RoutineFamily library_pattern_families[] = {
    {"_ZdlPv* _ZdaPv*", {RELEASE}},
    {"_ZSt??__throw_* _ZNSt3__1??__throw_* _ZSt17rethrow_exception* _ZSt21__glibcxx_assert_fail* "
     "__asan_report_load? __asan_report_store? __ubsan_handle_*_abort",
     {OPAQUE(ROUTINE_NO_RETURN)}},
    {RUST("4core9panicking*") RUST("4core6option13*_failed*") RUST("4core6result13unwrap_failed*")
         RUST("4core5slice5index*_fail*") RUST("4core3str16slice_error_fail*")
             RUST("4core4cell*panic_already*"),
     {OPAQUE(ROUTINE_NO_RETURN)}},
    {RUST("5alloc5alloc18handle_alloc_error*") RUST("5alloc7raw_vec17capacity_overflow*") RUST(
         "5alloc7raw_vec12handle_error*") RUST("3std7process4exit*") RUST("3std7process5abort*"),
     {OPAQUE(ROUTINE_NO_RETURN)}},
    {"_gfortran_st_* _gfortran_transfer_* _gfortran_flush_* _ZNSo[0-9l]* _ZNSi[0-9r]* "
     "_ZSt16__ostream_insert* _ZSt4endl* _ZSt5flush* _ZStls*basic_ostream* _ZStrs*basic_istream* "
     "_ZSt7getline* _ZNSt13basic_filebuf*" RUST("3std2io5stdio6_print*")
         RUST("3std2io5stdio7_eprint*"),
     {OPAQUE(ROUTINE_IO)}},
    {"pthread_* sem_init sem_wait sem_post sem_t*wait mtx_*lock cnd_signal cnd_broadcast cnd_*wait "
     "thrd_create thrd_join GOMP_* __kmpc_* omp_*_lock omp_*_lock_ __atomic_* MPI_* PMPI_* "
     "_ZNSt6thread* _ZNSt18condition_variable*",
     {OPAQUE(ROUTINE_SYNCHRONISE)}},
    {0},
};
