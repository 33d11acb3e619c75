// The one exception type: everything that the server needs to report an error.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace tablesync::core {

namespace sqlstate {
inline constexpr std::string_view kCannotConnect = "08001";
inline constexpr std::string_view kConnectionFailure = "08006";
inline constexpr std::string_view kProtocolViolation = "08P01";
inline constexpr std::string_view kNotSupported = "0A000";
inline constexpr std::string_view kCardinality = "21000";
inline constexpr std::string_view kDataException = "22000";
inline constexpr std::string_view kNullValue = "22004";
inline constexpr std::string_view kBadCharacter = "22021";
inline constexpr std::string_view kInvalidParameter = "22023";
inline constexpr std::string_view kGuardFailed = "23000";
inline constexpr std::string_view kNotNullViolation = "23502";
inline constexpr std::string_view kForeignKeyViolation = "23503";
inline constexpr std::string_view kUniqueViolation = "23505";
inline constexpr std::string_view kExclusionViolation = "23P01";
inline constexpr std::string_view kInvalidPassword = "28P01";
inline constexpr std::string_view kDependentObjects = "2BP01";
inline constexpr std::string_view kPasswordRequired = "2F003";
inline constexpr std::string_view kUndefinedDatabase = "3D000";
inline constexpr std::string_view kUndefinedSchema = "3F000";
inline constexpr std::string_view kSerializationFailure = "40001";
inline constexpr std::string_view kDeadlock = "40P01";
inline constexpr std::string_view kNoPrivilege = "42501";
inline constexpr std::string_view kSyntaxError = "42601";
inline constexpr std::string_view kNameTooLong = "42622";
inline constexpr std::string_view kDuplicateColumn = "42701";
inline constexpr std::string_view kAmbiguousColumn = "42702";
inline constexpr std::string_view kUndefinedColumn = "42703";
inline constexpr std::string_view kUndefinedObject = "42704";
inline constexpr std::string_view kDuplicateObject = "42710";
inline constexpr std::string_view kTypeMismatch = "42804";
inline constexpr std::string_view kWrongObjectType = "42809";
inline constexpr std::string_view kUndefinedFunction = "42883";
inline constexpr std::string_view kUndefinedTable = "42P01";
inline constexpr std::string_view kAmbiguousName = "42P09";
inline constexpr std::string_view kOutOfMemory = "53200";
inline constexpr std::string_view kConfigurationLimit = "53400";
inline constexpr std::string_view kLimitExceeded = "54000";
inline constexpr std::string_view kTooManyColumns = "54011";
inline constexpr std::string_view kWrongState = "55000";
inline constexpr std::string_view kObjectInUse = "55006";
inline constexpr std::string_view kLockNotAvailable = "55P03";
inline constexpr std::string_view kCanceled = "57014";
inline constexpr std::string_view kAdminShutdown = "57P01";
inline constexpr std::string_view kUndefinedFile = "58P01";
inline constexpr std::string_view kRemoteError = "HV000";
inline constexpr std::string_view kInvalidOptionName = "HV00D";
inline constexpr std::string_view kInternal = "XX000";
}  // namespace sqlstate

struct Error : std::exception {
  Error(std::string_view state, std::string text, std::string next_step = {},
        std::string particulars = {})
      : sqlstate(state),
        message(std::move(text)),
        hint(std::move(next_step)),
        detail(std::move(particulars)) {}

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  // Whether someone asked for all work to stop.
  [[nodiscard]] bool IsCancel() const { return sqlstate == sqlstate::kCanceled && !ends_only_job; }

  std::string sqlstate;
  std::string message;
  std::string hint;
  std::string detail;
  std::string context;
  std::string column, constraint;  // that the server blames, if it says so
  bool blames_options = false;     // the arguments are at fault, and not one table of a source
  bool blames_row = false;         // one row's own values are, so on_bad_row could set it aside
  bool ends_only_job = false;      // a cancel by the job's own timeout, or on its source
  bool is_source_busy = false;  // a source did not grant a lock within the time that we allowed it
};

inline Error OptionError(std::string_view state, std::string text, std::string next_step) {
  Error error(state, std::move(text), std::move(next_step));
  error.blames_options = true;
  return error;
}

}  // namespace tablesync::core
