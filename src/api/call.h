// The arguments and results of a SQL function.
#pragma once

#include "catalog/run_log.h"

// Defines a SQL-callable function whose body is C++. The body gets `call`.
#define TABLESYNC_FUNCTION_WITH(name, hide_statement)             \
  static Datum name##_body(::tablesync::api::FunctionCall& call); \
  extern "C" {                                                    \
  PG_FUNCTION_INFO_V1(name);                                      \
  Datum name(PG_FUNCTION_ARGS) {                                  \
    return ::tablesync::pg::Entry(                                \
        [&] {                                                     \
          ::tablesync::api::FunctionCall call(fcinfo);            \
          return name##_body(call);                               \
        },                                                        \
        hide_statement);                                          \
  }                                                               \
  }                                                               \
  static Datum name##_body([[maybe_unused]] ::tablesync::api::FunctionCall& call)

#define TABLESYNC_FUNCTION(name) TABLESYNC_FUNCTION_WITH(name, false)

namespace tablesync::api {

inline constexpr Datum kNothing = 0;

class FunctionCall {
 public:
  explicit FunctionCall(FunctionCallInfo info) : info_(info) {}

  // Checks that the role may use the extension, and reads the arguments that are not NULL.
  void Admit();

  // Each removes the argument, so that what remains are the options.
  pg::Value Take(const std::string& name);
  std::string Require(const std::string& name);
  bool TakeFlag(const std::string& name) { return Take(name) == "true"; }

  [[nodiscard]] const core::Options& options() const { return arguments_; }
  [[nodiscard]] const core::Names& option_names() const { return names_; }
  [[nodiscard]] FunctionCallInfo info() const { return info_; }

  // For a strict function that does not call Admit.
  [[nodiscard]] std::string FirstText() const {
    return pg::Type{TEXTOID}.ToText(info_->args[0].value);
  }

  // For functions that return a set.
  void StartRows();
  void AddRow(const pg::Row& row);
  void AddRow(const pg::Values& texts);
  Datum ReturnRuns(const catalog::RunRecords& records);

  [[nodiscard]] ReturnSetInfo& result() const {
    return *reinterpret_cast<ReturnSetInfo*>(info_->resultinfo);
  }

 private:
  FunctionCallInfo info_;
  core::Names names_;
  core::Options arguments_;
};

}  // namespace tablesync::api
