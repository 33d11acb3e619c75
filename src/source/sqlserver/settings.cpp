#include "source/sqlserver/settings.h"

namespace tablesync::source {
namespace {

namespace sqlstate = core::sqlstate;

[[noreturn]] void RefuseOption(const std::string& source, const std::string& what,
                               const char* hint) {
  throw core::Error(sqlstate::kInvalidParameter,
                    "invalid " + what + " for source " + core::Quoted(source), hint);
}

// The file has no quoting, and some of its settings write files.
bool CanBeSetting(const std::string& value) {
  constexpr std::size_t kLongest = 200;
  return value.size() <= kLongest && value.find_first_of(";#\n\r") == std::string::npos;
}

std::string AddressSettings(const std::string& source, const core::Options& options) {
  const std::string host = HostOf(options);
  const std::string port = core::Find(options, "port").value_or("1433");
  if (host != core::Find(options, "host").value_or(host) && !options.contains("port")) {
    RefuseOption(source, "address",
                 "Give the port of the named instance, as in host:49172. SQL Server Configuration "
                 "Manager shows it under TCP/IP.");
  }
  if (!CanBeSetting(host) || host.find_first_of(", /=]") != std::string::npos || port.empty() ||
      port.find_first_not_of("0123456789") != std::string::npos)
    RefuseOption(source, "address",
                 "Give one host name or IP address, and a port as in host:1433.");
  return "host = " + host + "\nport = " + port + "\n";
}

std::string TlsSettings(const std::string& source, const core::Options& options, TlsMode tls) {
  if (tls == TlsMode::kDisable) return "encryption = off\n";
  if (tls == TlsMode::kAllow) return "encryption = request\n";
  const std::optional<std::string> authority = core::Find(options, "sslrootcert");
  if (tls == TlsMode::kVerifyCa && !authority)
    RefuseOption(source, "sslmode", "verify-ca needs sslrootcert=/path/to/ca.pem in the URI.");
  if (authority && (authority->empty() || !CanBeSetting(*authority)))
    RefuseOption(source, "sslrootcert", "Give a path of at most 200 bytes, without ; or #.");
  if (tls == TlsMode::kPrefer || (tls == TlsMode::kRequire && !authority))
    return "encryption = require\n";
  return "encryption = require\nca file = " + authority.value_or("system") +
         "\ncheck certificate hostname = " + (tls == TlsMode::kVerifyFull ? "yes\n" : "no\n");
}

}  // namespace

std::string HostOf(const core::Options& options) {
  const std::string server = core::Find(options, "host").value_or("127.0.0.1");
  return server.substr(0, server.find('\\'));
}

std::string SqlServerSettings(const std::string& source, const core::Options& options,
                              TlsMode tls) {
  // Without a user, the library would log in with the server's own Kerberos ticket.
  if (core::Find(options, "user").value_or("").empty())
    RefuseOption(source, "login", "Give a user and a password.");
  if (options.contains("sslcert") || options.contains("sslkey"))
    RefuseOption(source, "login", "SQL Server takes no client certificate. Give a password.");
  return "[" + HostOf(options) + "]\n" + AddressSettings(source, options) +
         TlsSettings(source, options, tls) +
         "connect timeout = 2\nuse utf-16 = yes\nuse ntlmv2 = yes\nlanguage = us_english\n"
         "initial block size = 16384\n";
}

}  // namespace tablesync::source
