# frozen_string_literal: true

module Tia
  module Integrations
    # Asset pipelines cache what they read, and a browser reads more. So whoever renders, serves or browses assets
    # depends on all of them.
    module Assets
      WORK = "the assets"
      FOLDERS = %w[app/assets app/javascript app/frontend lib/assets vendor/assets vendor/javascript public].freeze
      USERS = {
        "ActionView::Helpers::AssetUrlHelper" => %i[asset_path path_to_asset],
        "Importmap::Map" => %i[preloaded_module_paths to_json preloaded_module_packages],
        "Propshaft::Assembly" => %i[load_path resolver],
        "Sprockets::Base" => %i[find_asset find_all_linked_assets],
        "Sprockets::Server" => %i[call],
        "Capybara::Session" => %i[visit]
      }.freeze

      class << self
        def use
          # At boot the pipeline is only being set up.
          return unless @testing

          @linked ||= folders.each { |folder| Recorder.link([:work, WORK], [:files, folder]) }
          Recorder.depend(:work, WORK)
        end

        private

        def folders
          application = ::Rails.application if defined?(::Rails.application)
          root = application&.root || Recorder.root
          configured = application&.config.respond_to?(:assets) ? Array(application.config.assets.paths) : []
          [*FOLDERS.map { |folder| "#{root}/#{folder}" }, *configured].filter_map { |path| Native.project_name(path) }
        end

        def hooks(methods) = Integrations.around(*methods) { |call| Recorder.guard { use }.then { call.call } }
      end

      USERS.each do |name, methods|
        Integrations.await(name, methods.first) do |owner|
          owner.prepend(hooks(methods.select { |method| owner.method_defined?(method) }))
        end
      end
      Integrations.at(:first_test) { @testing = true }
    end
  end
end
