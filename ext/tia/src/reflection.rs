//! The probes on methods that ask which methods there are.

use magnus::{Value, prelude::*};
use tia_core::{
    map::{key::Kind, sighting::Sighting},
    record::code::Ancestry,
};

use crate::{
    classes, methods,
    probes::{Call, Probe},
    session::{self, Session},
    values,
    vm::{Object, Sort},
};

/// The project's names for the modules whose methods are the instance methods of this one.
fn ancestry<'a>(module: Object) -> Ancestry<'a> {
    module.attached().map_or_else(|| classes::of_instances(module), classes::ancestry)
}

pub fn ask_module(probe: Probe, call: &Call) {
    let (module, name) = (Object::of(call.receiver), call.text(0).filter(|_| probe == Probe::HasMethod));
    session::on_event(|session| {
        match (probe, name) {
            (_, Some(name)) => session.recorder.sight(Sighting::Name(&name)),
            // The runner wants only the methods that are named as tests.
            (Probe::InstanceMethods, _) if session.callers.is_runner() => {}
            (Probe::InstanceMethods, _) => list(session, &ancestry(module), module.module_name(), false),
            (Probe::PrivateInstanceMethods, _) => list(session, &ancestry(module), module.module_name(), true),
            _ => {}
        }
        depend_on_methods(session, module);
    });
}

fn list(session: &mut Session, ancestry: &Ancestry, asked: Option<&str>, private: bool) {
    let site = session.site().filter(|_| session.callers.is_project());
    session.recorder.sight_listing(ancestry, asked, private, site);
}

fn depend_on_methods(session: &mut Session, module: Object) {
    let Some(module) = module.module_name().filter(|name| session.recorder.defines(name)).map(String::from) else {
        return;
    };
    // Work that the project does once may build on the answer; a gem's only checks the module at hand.
    let site = session.site();
    if site.is_none() && session.recorder.is_in_test_itself() {
        session.recorder.reflect(Kind::Named, &module, site);
    } else if session.callers.is_project() && !session.recorder.is_loading(&module, site) {
        session.recorder.reflect(Kind::Instance, &module, site);
    }
}

pub fn list_methods(call: &Call, private: bool) {
    let object = Object::of(call.receiver);
    let asked = if object.sort() == Sort::Module { Some(object) } else { object.class() }.and_then(Object::module_name);
    session::on_event(|session| list(session, &classes::ancestry(object), asked, private));
}

/// An alias has the parameters of the method that it copies.
pub fn ask_parameters(call: &Call) {
    let Some(name) = call.keep_error(call.receiver.funcall("original_name", ())).and_then(values::text) else { return };
    session::on_event(|session| session.recorder.sight(Sighting::Parameters(&name)));
}

pub fn copy_methods(call: &Call) {
    for &module in call.arguments {
        session::on_event(|session| methods::copied(Object::of(module), &mut session.recorder));
    }
}

/// A mixin can hide the methods of its base without any call or allocation to show the two together.
pub fn mix_in(call: &Call, base: Value, extends: bool) {
    let (mixin, base) = (Object::of(call.receiver), Object::of(base));
    let Some(class) = (if extends { base.class() } else { Some(base) }) else { return };
    session::on_event(|Session { classes, recorder, .. }| {
        let is_ours = mixin.owners().filter_map(Object::module_name).any(|name| recorder.defines(name));
        if is_ours || classes.methods.is_related(class) {
            recorder.class(&ancestry(class));
            match class.attached().filter(|object| object.sort() == Sort::Module) {
                Some(module) => classes.methods.relate_receiver(module, recorder),
                None => classes.methods.relate(class, false, recorder),
            }
        }
    });
}
