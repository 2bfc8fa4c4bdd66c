# rustls 0.23 with either of its own providers. Each record passes through a MessageEncrypter or a
# MessageDecrypter. They are trait objects, so their methods are never inlined.
library: rustls

trait_objects:
  present_if: /src/record_layer.rs
  groups:
    - built_in: [/src/crypto/aws_lc_rs/tls13.rs, /src/crypto/ring/tls13.rs]
      traits:
        - &encrypter
          method: encrypt
          convention: { kind: rustls_encrypt }
          arguments: 4
          # encrypted_payload_len(&self, usize)
          second_method: true
          message: { argument: 2, words: 4, size: 40 }
        - method: decrypt
          convention: { kind: rustls_decrypt13 }
          arguments: 4
          message: { argument: 2, words: 2, size: 24 }
    - built_in: [/src/crypto/aws_lc_rs/tls12.rs, /src/crypto/ring/tls12.rs]
      traits:
        - *encrypter
        - method: decrypt
          convention: { kind: rustls_decrypt12 }
          arguments: 4
          message: { argument: 2, words: 2, size: 24 }
