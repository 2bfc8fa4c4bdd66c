# BoringSSL, as in Bun.
library: boringssl

# Other libraries export the same names.
symbols_need_string: true
symbols:
  - { name: SSL_write, convention: { kind: ssl_write } }
  - { name: SSL_write_ex, convention: { kind: ssl_write_ex, count_argument: 3 } }
  - { name: SSL_read, convention: { kind: ssl_read } }
  - { name: SSL_read_ex, convention: { kind: ssl_read_ex, count_argument: 3 } }

# An error is raised with the source file's name and a reason code. The codes are public constants:
# 66 SHOULD_NOT_HAVE_BEEN_CALLED, 111 BAD_LENGTH, 215 SSL_HANDSHAKE_FAILURE, 226 UNINITIALIZED.
functions:
  - name: SSL_write
    cites: "*ssl/ssl_lib.cc"
    passes: [66, 111, 215]
    shapes:
      - { convention: { kind: ssl_write }, arguments: 3 }
  - name: SSL_read
    cites: "*ssl/ssl_lib.cc"
    passes: [66]
    never_passes: [111]
    # These are raised by ssl_read_impl, which may or may not be inlined.
    reaches: [215, 226]
    consumes: true
    shapes:
      - { convention: { kind: ssl_read }, arguments: 3 }
