/* Has the outline of BoringSSL's read and write paths, and does nothing useful. */
#include <stddef.h>

#define KEEP __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))
#define FAIL(reason) (put_error(16, 0, reason, "../vendor/boringssl/ssl/ssl_lib.cc", 900 + __LINE__), -1)

struct ssl { int quic, (*step)(struct ssl *, const void *, int); char *pending; size_t length; };
static void (*volatile put_error)(int, int, int, const char *, int);
static void (*volatile copy)(void *, const void *, size_t);

KEEP int read_impl(struct ssl *s) {
    if (!s->step) return FAIL(226);
    return s->step(s, 0, 0) ? 1 : FAIL(215);
}

INLINE int peek(struct ssl *s, void *buffer, int size) {
    if (s->quic) return FAIL(66);
    if (read_impl(s) <= 0) return -1;
    copy(buffer, s->pending, size);
    return size;
}

KEEP int SSL_peek(struct ssl *s, void *buffer, int size) { return peek(s, buffer, size); }

INLINE int consume(struct ssl *s, void *buffer, int size) {
#ifdef CALLS_PEEK
    int count = SSL_peek(s, buffer, size);
#else
    int count = peek(s, buffer, size);
#endif
    if (count > 0) s->pending += count, s->length -= count;
    return count;
}

KEEP int SSL_read(struct ssl *s, void *buffer, int size) { return consume(s, buffer, size); }
KEEP int SSL_process_quic_post_handshake(struct ssl *s) { return s->quic ? 1 : FAIL(66); }

KEEP int SSL_write(struct ssl *s, const void *buffer, int size) {
    if (s->quic) return FAIL(66);
    if (!s->step) return FAIL(226);
    if (!s->step(s, 0, 0)) return FAIL(215);
    return size < 0 ? FAIL(111) : s->step(s, buffer, size);
}

#ifdef INLINED_COPY
/* A callback, so nothing calls it directly. */
KEEP int on_data(struct ssl *s) { static char buffer[64]; return consume(s, buffer, 64); }
#endif

int main(int count, char **words) {
    struct ssl *s = (struct ssl *)words;
    return SSL_peek(s, words, count) + SSL_read(s, words, count) + SSL_process_quic_post_handshake(s)
#ifndef UNCALLED
        + SSL_write(s, words, count)
#endif
        ;
}
