"""A federation's own certificate authority, whose key is dropped once it has signed."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = timedelta(days=730)
_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, label: str) -> None:
        self._key, self._name = ec.generate_private_key(ec.SECP384R1()), _name(label)
        signs = dict.fromkeys(("key_cert_sign", "crl_sign"), True)
        others = (
            "digital_signature",
            "content_commitment",
            "key_encipherment",
            "data_encipherment",
        )
        unused = dict.fromkeys((*others, "key_agreement", "encipher_only", "decipher_only"), False)
        self.certificate = self._sign(
            self._name, self._key, x509.BasicConstraints(True, 0), x509.KeyUsage(**signs, **unused)
        )

    def issue(self, name: str, *, serves: bool) -> tuple[bytes, bytes]:
        """A private key with its certificate, and its public key. No site can pose as a server."""
        key = ec.generate_private_key(ec.SECP384R1())
        use = ExtendedKeyUsageOID.SERVER_AUTH if serves else ExtendedKeyUsageOID.CLIENT_AUTH
        certificate = self._sign(
            _name(name), key, x509.BasicConstraints(False, None), x509.ExtendedKeyUsage([use])
        )
        private = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        public = key.public_key().public_bytes(
            _PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return private + certificate, public

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *limits: x509.ExtensionType
    ) -> bytes:
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            self._name,
            subject,
            public,
            x509.random_serial_number(),
            (now - timedelta(days=1)).replace(tzinfo=None),
            (now + _LIFETIME).replace(tzinfo=None),
        )
        for limit in limits:
            builder = builder.add_extension(limit, critical=True)
        for identifier in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(identifier, critical=False)
        return builder.sign(self._key, hashes.SHA384()).public_bytes(_PEM)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
