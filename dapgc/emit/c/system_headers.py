"""A header of one of these names would hide the system's from every file on the same include path."""

_ISO_C = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg
    stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar
    wchar wctype"""
_POSIX = """
    aio cpio devctl dirent dlfcn endian fcntl fmtmsg fnmatch ftw glob grp iconv langinfo libgen libintl
    monetary mqueue ndbm netdb nl_types poll pthread pwd regex sched search semaphore spawn strings stropts
    syslog tar termios trace ucontext ulimit unistd utime utmpx wordexp"""
# glibc, musl, newlib, avr-libc and Windows, and the compilers' own.
_C_LIBRARIES = """
    aliases alloca ar argp argz byteswap conio cpuid crypt direct elf envlock envz err error execinfo fastmath
    features fstab fts gconv getopt gshadow ieeefp ifaddrs immintrin intrin io lastlog link malloc mcheck
    memory mntent newlib nss obstack omp paths printf proc_service process pty re_comp reent regdef regexp
    resolv sgtty shadow stab stdfix stdio_ext syscall sysexits tchar termio thread_db ttyent unctrl unwind
    utmp values varargs wait windows"""
# The core and the libraries that come with it.
_ARDUINO = """
    arduino binary client eeprom hardwareserial hardwareserial_private hid ipaddress new pins_arduino
    pluggableusb print printable server softwareserial spi stream udp usbapi usbcore usbdesc wcharacter wire
    wiring_private wprogram wstring"""

# In lower case, since some file systems ignore it.
SYSTEM_HEADERS = frozenset((_ISO_C + _POSIX + _C_LIBRARIES + _ARDUINO).split())
