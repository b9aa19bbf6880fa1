# frozen_string_literal: true

module Tia
  module Integrations
    # The first lookup loads every locale file. Each key belongs to the tests that ask for it, found or not.
    module Translations
      # Prepended to I18n::Backend::Base.
      module LoadHooks
        protected

        # Only the Simple backend's lookups are followed.
        def load_file(path, &block)
          work = "the translations in #{Native.project_name(path)}"
          by_key = defined?(::I18n::Backend::Simple::Implementation) && is_a?(::I18n::Backend::Simple::Implementation)
          Recorder.link([:boot, ""], [:work, work]) unless by_key && Native.follow_translations(path)
          Recorder.within(work) { super(path, &block) }
        end
      end

      # Prepended to the modules that answer lookups.
      module LookupHooks
        protected

        def lookup(locale, key, scope = [], options = {})
          Recorder.guard { Native.translate(::I18n.normalize_keys(locale, key, scope, options[:separator])) }
          super
        end
      end

      # Prepended to the Simple backend, whose whole store some code takes.
      module StoreHooks
        def translations(*, **)
          Native.translate([]) unless caller_locations(1, 1).first.path.end_with?("/i18n/backend/simple.rb")
          super
        end
      end

      # Prepended to the transliterator, which looks its rule up only once for each locale.
      module TransliterationHooks
        def transliterate(locale, *)
          Recorder.guard do
            locales = ::I18n.respond_to?(:fallbacks) ? ::I18n.fallbacks[locale] : [locale]
            locales.each { |each| Native.translate([each, :i18n, :transliterate, :rule]) }
          end
          super
        end
      end

      Integrations.await("I18n::Backend::Transliterator", :transliterate) { |owner| owner.prepend(TransliterationHooks) }
      Integrations.await("I18n::Backend::Base", :load_file) { |base| base.prepend(LoadHooks) }
      # A copy, because Ruby would leave the module out of a backend whose superclass has it.
      Integrations.await("I18n::Backend::Memoize", :lookup) { |memoize| memoize.prepend(LookupHooks.dup) }
      Integrations.await("I18n::Backend::Simple::Implementation", :lookup) do |simple|
        simple.prepend(LookupHooks, StoreHooks)
      end
    end
  end
end
