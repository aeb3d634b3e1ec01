#include <utility>

#include "client/cli/commands.hpp"
#include "client/cli/request.hpp"

namespace warmsolve::cli {

Outcome multiply(const Arguments& arguments) {
  check_output(arguments, "product");
  Multiplied product{.run = {.system = arguments.system, .output = arguments.output}};
  Stopwatch watch;
  VectorFile input = read_vectors(arguments.rhs.value_or(""), arguments);
  SystemArgument system(arguments);
  product.run.command_ms.read = watch.lap();

  const Opened opened = open_system(std::move(system), arguments, product.run);
  const Session& session = opened.session;
  const Lengths lengths = session.product_shape(arguments.options);
  input.fit(lengths.input, product.run.orientation.empty() ? "columns" : "rows");
  product.columns = session.columns();
  product.vectors = input.columns;

  const bool complex = is_complex(session.scalar_type()) || input.complex();
  const VectorMaker make(opened.client, scalar_type_of(complex, is_single(session.scalar_type())), arguments);
  const OwnedNumbers y = make.zeros(product.vectors * lengths.output);
  const OwnedNumbers x = make.from(std::move(input), Underflow::refuse);
  {
    Activity multiplying("multiplying " + arguments.system);
    run_requests([&](const SolveSettings& settings) { return session.multiply(x.view, y.view, settings); },
                 {.options = arguments.options,
                  .path = arguments.path,
                  .control = multiplying.control(opened.deadline)},
                 opened, arguments, product.run);
  }
  product.norm = distance_from(0, y.view);
  write_output(y.view, product.vectors, product.run);
  return product;
}

}  // namespace warmsolve::cli
