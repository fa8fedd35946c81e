//! The certificate authorities that a download trusts: those of the system.

use std::io;

use ureq::tls::RootCerts;

#[cfg(not(target_os = "android"))]
pub fn of_system() -> io::Result<RootCerts> {
    Ok(RootCerts::PlatformVerifier)
}

/// Android's own verifier needs a Java virtual machine, and panics without one, so its files are read instead.
#[cfg(target_os = "android")]
pub fn of_system() -> io::Result<RootCerts> {
    // From Android 14 on, the first is the one that gets updates.
    const STORES: [&str; 2] = ["/apex/com.android.conscrypt/cacerts", "/system/etc/security/cacerts"];
    let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().filter_map(std::env::var_os);
    from_first_store(named.map(Into::into).chain(STORES.map(Into::into)))
}

/// The certificates of the first PEM file, or folder of such files, that has any.
#[cfg(any(target_os = "android", test))]
fn from_first_store(stores: impl Iterator<Item = std::path::PathBuf>) -> io::Result<RootCerts> {
    let read = |store: std::path::PathBuf| {
        let is_folder = store.is_dir();
        rustls_native_certs::load_certs_from_paths((!is_folder).then_some(&store), is_folder.then_some(&store)).certs
    };
    let none = || io::Error::other("no certificate authorities were found: name a PEM file of them in SSL_CERT_FILE");
    let roots = stores.map(read).find(|roots| !roots.is_empty()).ok_or_else(none)?;
    Ok(roots.iter().map(|root| ureq::tls::Certificate::from_der(root).to_owned()).into())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn androids_files_are_read_from_the_first_store_that_has_any() {
        let root = tempfile::tempdir().unwrap();
        let [missing, empty, system] = ["missing", "empty", "system"].map(|name| root.path().join(name));
        fs::create_dir(&empty).unwrap();
        fs::create_dir(&system).unwrap();
        // Android follows each certificate with a description of it.
        let file = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\nCertificate:\n    Data:\n";
        fs::write(system.join("01419da9.0"), file).unwrap();

        for store in [system.join("01419da9.0"), system] {
            let found = from_first_store([missing.clone(), empty.clone(), store].into_iter());
            let Ok(RootCerts::Specific(roots)) = found else { panic!("{found:?}") };
            assert_eq!(roots.iter().map(|root| root.der()).collect::<Vec<_>>(), [[1, 2, 3]]);
        }
        let refusal = from_first_store([missing, empty].into_iter()).unwrap_err();
        assert!(refusal.to_string().contains("SSL_CERT_FILE"), "{refusal}");
    }
}
