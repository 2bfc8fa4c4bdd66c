/* Has the outline of OpenSSL's read and write paths, and does nothing useful. */
#include <stddef.h>

#define KEEP __attribute__((noinline, used))
struct ssl { int (*io)(struct ssl *, void *, size_t, size_t *); };
static void (*volatile raise_error)(const char *function, int reason);

#define BODY(function)                    \
    if (!s->io) {                         \
        raise_error(function, 276);       \
        *count = 0;                       \
        return -1;                        \
    }                                     \
    return s->io(s, buffer, size, count) > 0;

#ifdef FLAGS
KEEP int ssl_write_internal(struct ssl *s, void *buffer, size_t size, long flags, size_t *count) {
    if (flags) raise_error(__func__, 1);
    BODY(__func__)
}
#define WRITE(flags, count) ssl_write_internal(s, buffer, size, flags, count)
#else
KEEP int ssl_write_internal(struct ssl *s, void *buffer, size_t size, size_t *count) { BODY(__func__) }
#define WRITE(flags, count) ssl_write_internal(s, buffer, size, count)
#endif

#ifdef SWAPPED
KEEP int ssl_read_internal(struct ssl *s, size_t *count, size_t size, void *buffer) { BODY(__func__) }
#define READ(count) ssl_read_internal(s, count, size, buffer)
#else
KEEP int ssl_read_internal(struct ssl *s, void *buffer, size_t size, size_t *count) { BODY(__func__) }
#define READ(count) ssl_read_internal(s, buffer, size, count)
#endif

#ifdef INLINED_COPY
static const char *const name = "ssl_read_internal";
KEEP int copy(struct ssl *s, void *buffer, size_t size, size_t *count) { size++; BODY(name) }
#endif

KEEP int SSL_write(struct ssl *s, void *buffer, int size) { size_t n; return WRITE(0, &n) > 0 ? n : -1; }
KEEP int SSL_write_ex2(struct ssl *s, void *buffer, size_t size, long flags, size_t *n) { return WRITE(flags, n) > 0; }
KEEP int SSL_write_ex(struct ssl *s, void *buffer, size_t size, size_t *n) { return SSL_write_ex2(s, buffer, size, 0, n); }
KEEP int SSL_read_ex(struct ssl *s, void *buffer, size_t size, size_t *n) { return READ(n) > 0; }
KEEP int SSL_read(struct ssl *s, void *buffer, int size) { size_t n; return READ(&n) > 0 ? n : -1; }
KEEP int SSL_peek(struct ssl *s, void *buffer, int size) { size_t n; return s->io(s, buffer, size, &n) ? n : -1; }

int main(void) { return 0; }
