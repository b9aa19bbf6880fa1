# frozen_string_literal: true

module Tia
  module Recorder
    # Announces each piece of compiled code to the extension, and points its tracers at the project's.
    module Tracing
      Bytecode = RubyVM::InstructionSequence
      # Bootsnap labels every file's top level "<main>".
      LOAD_LABELS = ["<top (required)>", "<main>"].freeze
      private_constant :Bytecode, :LOAD_LABELS

      # Running bytecode by hand, as Forwardable does, fires no event.
      module BytecodeHooks
        def eval
          Recorder.guard { Tracing.announce(self, label == "<compiled>", :load) }
          super
        end
      end

      class << self
        def start
          @features = 0
          adopt_loaded_code
          @hook = TracePoint.new(:script_compiled) do |event|
            Recorder.guard do
              announce(event.instruction_sequence, event.eval_script, event.method_id || :main, fresh: true)
            end
          end
          @hook.enable
          Bytecode.prepend(BytecodeHooks)
        end

        # Code is `fresh` if it is known never to have run.
        def announce(code, string, method, fresh: false)
          Native.scan_source(string)
          string ? evaluated(code, fresh) : loaded(code, method, fresh)
        end

        def stop = @hook&.disable

        # The frames that run the top level of a file, innermost first.
        def top_levels = caller_locations.select { |frame| LOAD_LABELS.include?(frame.label) }

        # Ruby announces no file that is loaded inside a TracePoint's handler. The file tracer sees
        # such code run all the same.
        def catch_up
          return if @features == $LOADED_FEATURES.size

          files = unannounced_features.map { |path| Native.loaded(path, nil, false) }
          Native.trace_files if files.any?(Integer)
        end

        private

        def unannounced_features
          fresh = $LOADED_FEATURES.drop(@features > $LOADED_FEATURES.size ? 0 : @features)
          @features = $LOADED_FEATURES.size
          fresh.select { |path| path.start_with?("/") && !Native.follows(path) }
        end

        def loaded(code, method, fresh)
          case (file = Native.loaded(code.path, method, true))
          when Integer then trace(code, file, fresh)
          when true then evaluated(code, fresh)
          end
        end

        def evaluated(code, fresh)
          path = code.path
          author = path.start_with?("(eval at ") ? path[9...path.rindex(":")] : path
          # Forwardable's own code holds the constants that the project named in strings.
          unknown = author.start_with?("(") || author.end_with?("/forwardable.rb")
          return unless unknown || Native.follows(author) || Native.is_project_file(author)

          Native.evaluated(path, code.to_a)&.each { |tracer| enable(tracer, code, fresh) }
        end

        def trace(code, file, fresh)
          enable(Native.tracer(file), code, fresh)
          memos = Native.memo_sites(file)
          return if memos.empty?

          by_line = family(code).group_by(&:first_lineno)
          memos.each do |line, unit, block|
            by_line[line]&.each do |part|
              enable(Native.memo_tracer(file, unit, block), part, fresh) if site?(part, block)
            end
          end
        end

        # A block's label starts with "block", and a body's with "<".
        def site?(code, block)
          block ? code.label.start_with?("block ") : !code.label.start_with?("block ", "<c", "<m", "<t")
        end

        def family(code, all = [])
          all << code
          code.each_child { |child| family(child, all) }
          all
        end

        def enable(tracer, code, fresh)
          return unless tracer

          fresh ? Native.enable_on_new_code(tracer, code) : tracer.enable(target: code)
        rescue ArgumentError
          # The code has no method or block.
        end

        # When tia is required by the project, some of the project is already loaded, or is loading.
        def adopt_loaded_code
          running = top_levels.map(&:path)
          paths = running.reverse | unannounced_features
          files = paths.to_h { |path| [path, Native.loaded(path, nil, running.include?(path))] }
          trace_live_code(files) if files.values.any?
        end

        def trace_live_code(files)
          Native.live_bytecode(Bytecode.compile("")).group_by(&:path).each do |path, parts|
            file = files.fetch(path) { Native.loaded(path, nil, false) }
            roots(parts).each { |code| file == true ? evaluated(code, false) : trace(code, file, false) } if file
          end
        end

        # Tracing is recursive, so only code that is no other's child needs it.
        def roots(parts)
          children = {}.compare_by_identity
          parts.each { |code| code.each_child { |child| children[child] = true } }
          parts.reject { |code| children[code] }
        end
      end
    end
  end
end
