#include "target/conversion.h"

#include "target/widening.h"

namespace tablesync::target {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// Null if there is no such cast.
ExprState* CompileCast(pg::Type from, pg::Type to, CoercionContext rules) {
  return pg::Guard([&]() -> ExprState* {
    CaseTestExpr* input = makeNode(CaseTestExpr);
    input->typeId = from.oid;
    input->typeMod = from.typmod;
    input->collation = get_typcollation(from.oid);
    // The implicit form makes a length coercion fail where an explicit one would cut.
    Node* cast = coerce_to_target_type(nullptr, reinterpret_cast<Node*>(input), from.oid, to.oid,
                                       to.typmod, rules, COERCE_IMPLICIT_CAST, -1);
    if (cast == nullptr) return nullptr;
    assign_expr_collations(nullptr, cast);
    return ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(cast)), nullptr);
  });
}

pg::Type ElementOf(pg::Type type) {
  const Oid element = pg::Call(get_element_type, type.Base().oid);
  return OidIsValid(element) ? pg::Type{element}.Base() : type.Base();
}

// A source's enums and its own types arrive as text, and MariaDB's JSON is text.
bool IsSpelledAsText(pg::Type from, pg::Type to) {
  const Oid element = ElementOf(to).oid;
  return ElementOf(from).IsString() &&
         (element >= FirstNormalObjectId || element == JSONOID || element == JSONBOID);
}

bool IsPlainText(Oid type) { return type == TEXTOID || type == VARCHAROID; }

bool IsUnchanged(pg::Type from, pg::Type to) {
  if (from.oid != to.oid && !(IsPlainText(from.oid) && IsPlainText(to.oid))) return false;
  if (to.typmod < 0 || from.typmod == to.typmod) return true;
  return to.oid == VARCHAROID && !Widened(to, from);
}

}  // namespace

Conversion::Conversion(const std::string& column, pg::Type from, pg::Type to, bool may_cut)
    : from_(from.Base()), to_(to) {
  if (from == to || IsUnchanged(from_, to)) return;
  const pg::Type base = to.Base();
  context_ = pg::Call(CreateStandaloneExprContext);
  forward_ =
      CompileCast(from_, to, IsSpelledAsText(from_, to) ? COERCION_EXPLICIT : COERCION_ASSIGNMENT);
  back_ = CompileCast(base, {from_.oid}, COERCION_EXPLICIT);
  if (forward_ == nullptr || back_ == nullptr) {
    throw Error(sqlstate::kTypeMismatch,
                "column " + core::Quoted(column) + " is " + from.Sql() + " in the source, and " +
                    to.Sql() + " in the target",
                "Change the target column's type, or convert the value in a query.",
                forward_ == nullptr ? "One cannot be assigned to the other."
                                    : "The conversion would lose part of each value.");
  }
  const TypeCacheEntry* type = pg::Call(lookup_type_cache, from_.oid, TYPECACHE_EQ_OPR_FINFO);
  if (OidIsValid(type->eq_opr)) equals_ = const_cast<FmgrInfo*>(&type->eq_opr_finfo);
  bool is_varlena = false;
  pg::Call(getTypeOutputInfo, from_.oid, &output_, &is_varlena);
  counts_loss_ = base.oid == JSONBOID;  // it respells every document, and drops repeated keys
  pads_ = IsPlainText(from_.oid) && base.oid == BPCHAROID;
  if (may_cut && from_.IsString() && (base.oid == VARCHAROID || base.oid == BPCHAROID)) {
    most_characters_ = base.typmod - VARHDRSZ;
  }
}

Datum Conversion::Evaluate(ExprState* expression, Datum value, bool& is_null) const {
  context_->caseValue_datum = value;
  context_->caseValue_isNull = is_null;
  return ExecEvalExpr(expression, context_, &is_null);
}

bool Conversion::Survived(Datum original, Datum converted) const {
  // The cast back from char(n) would strip blanks that the text had all along.
  if (pads_ && pg::BytesOf(DatumGetTextPP(original)) == pg::BytesOf(DatumGetTextPP(converted)))
    return true;
  bool is_null = false;
  const Datum returned = Evaluate(back_, converted, is_null);
  if (is_null) return false;
  if (equals_ != nullptr) {
    return DatumGetBool(FunctionCall2Coll(equals_, C_COLLATION_OID, original, returned));
  }
  return std::strcmp(OidOutputFunctionCall(output_, original),
                     OidOutputFunctionCall(output_, returned)) == 0;
}

void Conversion::RefuseLoss(Datum original, Datum converted) const {
  const auto shown = [](pg::Type type, Datum value) {
    constexpr int kShownBytes = 100;
    return core::Quoted(pg::Abridge(type.ToText(value), kShownBytes));
  };
  throw Error(sqlstate::kDataException, "the value does not fit type " + to_.Sql(),
              "Change the target column's type, or convert the value in a query.",
              shown(from_, original) + " would become " + shown(to_, converted) + ".");
}

bool Conversion::Apply(Datum& value, bool& is_null) const {
  bool changed = false;
  if (most_characters_ >= 0 && !is_null) {
    const std::string_view whole = pg::BytesOf(DatumGetTextPP(value));
    const auto kept = static_cast<std::size_t>(
        pg_mbcharcliplen(whole.data(), static_cast<int>(whole.size()), most_characters_));
    const bool only_padding =
        from_.oid == BPCHAROID && whole.find_first_not_of(' ', kept) == std::string_view::npos;
    changed = kept < whole.size() && !only_padding;
    value = PointerGetDatum(cstring_to_text_with_len(whole.data(), static_cast<int>(kept)));
  }
  const Datum original = value;
  const bool was_null = is_null;
  value = Evaluate(forward_, original, is_null);
  if (was_null) return false;
  if (is_null) throw Error(sqlstate::kDataException, "the cast to " + to_.Sql() + " gives NULL");
  if (Survived(original, value)) return changed;
  if (!counts_loss_) RefuseLoss(original, value);
  return true;
}

}  // namespace tablesync::target
