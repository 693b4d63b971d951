// Lets a table function of the C API take a table, which that API cannot declare.
//
// Hosts hide DuckDB's C++ symbols, so this uses the headers of 1.4.4 for layouts and virtual calls
// alone. Most accessors would need a symbol, so it is compiled with access to private members.

#include "duckdb/function/table_function.hpp"
#include "duckdb/parallel/pipeline.hpp"
#include "duckdb/planner/binder.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

using namespace duckdb;

namespace {

// `Step` in table.rs.
struct Step {
    DataChunk *input;
    DataChunk *output;
    bool may_defer;
    bool has_more;
};

// The C API's adapters, the same for every function. `c_step` never looks into its chunk.
std::atomic<table_function_bind_t> c_bind;
std::atomic<table_function_t> c_step;

bool has_more(ExecutionContext &context, TableFunctionInput &data, Step step) {
    c_step.load()(context.client, data, reinterpret_cast<DataChunk &>(step));
    return step.has_more;
}

// Whether rows may wait for a later chunk, or for `finish`. A sink that numbers its batches needs
// each row in the batch that it came in, and a LIMIT ends the pipeline without calling `finish`.
bool may_defer(ExecutionContext &context) {
    auto pipeline = context.pipeline.get();
    auto sink = pipeline ? pipeline->sink.get() : nullptr;
    auto is_limit = [](PhysicalOperator &op) {
        return op.type == PhysicalOperatorType::STREAMING_LIMIT;
    };
    return sink && !sink->RequiredPartitionInfo().AnyRequired() &&
           std::none_of(pipeline->operators.begin(), pipeline->operators.end(), is_limit);
}

template <bool HAS_FINISH>
OperatorResultType push(ExecutionContext &context, TableFunctionInput &data, DataChunk &input,
                        DataChunk &output) {
    return has_more(context, data, {&input, &output, HAS_FINISH && may_defer(context), false})
               ? OperatorResultType::HAVE_MORE_OUTPUT
               : OperatorResultType::NEED_MORE_INPUT;
}

OperatorFinalizeResultType finish(ExecutionContext &context, TableFunctionInput &data,
                                  DataChunk &output) {
    return has_more(context, data, {nullptr, &output, false, false})
               ? OperatorFinalizeResultType::HAVE_MORE_OUTPUT
               : OperatorFinalizeResultType::FINISHED;
}

unique_ptr<FunctionData> bind_call(ClientContext &context, TableFunctionBindInput &input,
                                   vector<LogicalType> &types, vector<string> &names) {
    // In a correlated subquery, DuckDB takes a final hook for a fatal error.
    if (input.binder && !input.binder.get()->correlated_columns.empty()) {
        input.table_function.in_out_function = push<false>;
        input.table_function.in_out_function_final = nullptr;
    }
    return c_bind.load()(context, input, types, names);
}

void take_table(TableFunction *function) {
    function->arguments.data()->id_ = LogicalTypeId::TABLE; // It was declared as ANY.
    c_bind = std::exchange(function->bind, bind_call);
    c_step = std::exchange(function->function, nullptr);
    function->in_out_function = push<true>;
    function->in_out_function_final = finish;
}

} // namespace

extern "C" bool koblitz_load_ufsecp(void *info, void *access, void (*)(TableFunction *));

extern "C" bool ufsecp_init_c_api(void *info, void *access) {
    return koblitz_load_ufsecp(info, access, take_table);
}
