// A user's expression over the values of a row.
#pragma once

#include "pg/rows.h"

namespace tablesync::pg {

// It lives in the memory context in which it is made.
class Expression : NonCopyable {
 public:
  // Refuses all but one immutable expression. A column is found as core::FindName finds it.
  Expression(const std::string& sql, const core::Names& names, const Types& types);

  [[nodiscard]] Type type() const { return type_; }
  // The positions in `names` of the columns that it uses.
  [[nodiscard]] const std::vector<std::size_t>& inputs() const { return inputs_; }

  // Call inside a guard, in short-lived memory. `places` says where each input is in `row`.
  Datum Evaluate(const Row& row, const std::vector<std::size_t>& places, bool& is_null) const;

 private:
  static Node* ResolveColumn(ParseState* parse, ColumnRef* reference);
  Node* ParameterFor(const std::string& name);

  core::Names names_;
  Types types_;
  std::vector<std::size_t> inputs_;
  Type type_;
  bool is_varlena_ = false;
  ExprState* state_ = nullptr;
  ExprContext* context_ = nullptr;
};

}  // namespace tablesync::pg
