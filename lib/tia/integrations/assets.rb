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
        "Importmap::ImportmapTagsHelper" => %i[javascript_importmap_tags],
        "Propshaft::Assembly" => %i[load_path resolver],
        "Propshaft::Server" => %i[call],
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

        def hooks(methods)
          Module.new do
            methods.each do |name|
              define_method(name) do |*args, &block|
                Recorder.guard { Assets.use }
                super(*args, &block)
              end
              ruby2_keywords name
            end
          end
        end
      end

      USERS.each { |name, methods| Integrations.await(name, methods.first) { |owner| owner.prepend(hooks(methods)) } }
      Integrations.at(:first_test) { @testing = true }
    end
  end
end
