# OpenSSL, and whatever else exports its interface (LibreSSL, Node).
library: openssl

symbols:
  - { name: SSL_write, convention: { kind: ssl_write } }
  - { name: SSL_write_ex, convention: { kind: ssl_write_ex, count_argument: 3 } }
  - { name: SSL_write_ex2, convention: { kind: ssl_write_ex, count_argument: 4 } }
  - { name: SSL_read, convention: { kind: ssl_read } }
  - { name: SSL_read_ex, convention: { kind: ssl_read_ex, count_argument: 3 } }

# Every public read and write goes through one of these two, and SSL_peek through neither.
# Since 3.0 each passes its own name when it raises an error.
functions:
  - name: ssl_write_internal
    cites: ssl_write_internal
    shapes:
      # 3.3 put a flags argument before the count.
      - { convention: { kind: ssl_write_ex, count_argument: 4 }, arguments: 5 }
      - { convention: { kind: ssl_write_ex, count_argument: 3 }, arguments: 4 }
  - name: ssl_read_internal
    cites: ssl_read_internal
    shapes:
      - { convention: { kind: ssl_read_ex, count_argument: 3 }, arguments: 4 }
