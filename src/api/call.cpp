#include "api/call.h"

#include "catalog/restore.h"
#include "catalog/version.h"
#include "pg/session.h"

namespace tablesync::api {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr std::size_t kLongestArgument = std::size_t{1024} * 1024;

}  // namespace

void FunctionCall::Admit() {
  catalog::RequireUsage();
  catalog::RequireCurrent();
  catalog::EndRestore();
  char** names = nullptr;
  pg::Guard([&] {
    Oid* types = nullptr;
    char* modes = nullptr;
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(info_->flinfo->fn_oid));
    get_func_arg_info(function, &types, &names, &modes);
    ReleaseSysCache(function);
  });
  const pg::Settings portable({{"DateStyle", "ISO, MDY"}, {"IntervalStyle", "postgres"}});
  for (int i = 0; i < info_->nargs; ++i) {
    const std::string& name = names_.emplace_back(names[i]);
    if (info_->args[i].isnull) continue;
    const pg::Type type{pg::Call(get_fn_expr_argtype, info_->flinfo, i)};
    const Datum value = info_->args[i].value;
    arguments_[name] =
        type.oid == BOOLOID ? (DatumGetBool(value) ? "true" : "false") : type.ToText(value);
    if (arguments_[name].size() > kLongestArgument) {
      throw Error(sqlstate::kLimitExceeded, name + " is too long", "An argument can have 1 MB.");
    }
  }
}

pg::Value FunctionCall::Take(const std::string& name) {
  std::erase(names_, name);
  auto node = arguments_.extract(name);
  return node ? pg::Value(std::move(node.mapped())) : std::nullopt;
}

std::string FunctionCall::Require(const std::string& name) {
  const pg::Value value = Take(name);
  if (!value) throw Error(sqlstate::kNullValue, name + " must not be NULL", "Give it a value.");
  return *value;
}

void FunctionCall::StartRows() { pg::Call(InitMaterializedSRF, info_, 0); }

void FunctionCall::AddRow(const pg::Row& row) {
  pg::Call(tuplestore_putvalues, result().setResult, result().setDesc, row.values, row.nulls);
}

void FunctionCall::AddRow(const pg::Values& texts) {
  pg::RowBuffer row(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    row->nulls[i] = !texts[i];
    const pg::Type type{TupleDescAttr(result().setDesc, i)->atttypid};
    if (texts[i]) row->values[i] = type.FromText(*texts[i]);
  }
  AddRow(*row.get());
}

Datum FunctionCall::ReturnRuns(const catalog::RunRecords& records) {
  StartRows();
  for (const catalog::RunRecord& record : records) {
    AddRow({record.run_id ? std::to_string(*record.run_id) : pg::Value(), record.job, record.status,
            std::to_string(record.rows_read), std::to_string(record.rows_inserted),
            std::to_string(record.rows_updated), std::to_string(record.rows_deleted),
            std::to_string(record.values_changed), record.watermark, record.Duration()});
  }
  return kNothing;
}

}  // namespace tablesync::api
