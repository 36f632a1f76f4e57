//! The form that answers a waiting signal task, made from its `output_schema`.

use maud::{Markup, html};

use crate::calendar::Zone;
use crate::console::form::{Form, Typed};
use crate::console::parts::{self, hidden};
use crate::ticket::{TaskStatus, Ticket, TicketView};
use crate::value::Name;
use crate::workflow::{Kind, Task};

/// Further tasks get their forms as these are answered.
const SHOWN_FORMS: usize = 8;

pub struct Question<'a> {
    pub task: &'a Task,
    pub signal: &'a Name,
    pub form: Form<'a>,
    id: String,
}

/// The tasks that wait for a signal now, and say what it must hold.
pub fn questions<'a>(ticket: &'a Ticket, view: &'a TicketView, zone: &'a Zone) -> impl Iterator<Item = Question<'a>> {
    let tasks = ticket.version().workflow.tasks.iter().zip(view.tasks.values()).enumerate();
    let questions = tasks.filter_map(move |(index, (task, state))| match (&task.kind, state.status) {
        (Kind::Signal { name, .. }, TaskStatus::Running) => {
            let form = Form::new(Some(task.output_schema.as_deref()?), zone);
            Some(Question { task, signal: name, form, id: format!("answer-{index}") })
        }
        _ => None,
    });
    questions.take(SHOWN_FORMS)
}

impl Question<'_> {
    pub fn dialog(&self, shown: &Markup) -> Markup {
        let title = format!("Answer {}", self.task.id);
        parts::dialog(&self.id, &title, &title, self.fields(shown, None))
    }

    /// A refused form is shown in the page, where its faults are seen at once.
    pub fn refused(&self, shown: &Markup, typed: &Typed) -> Markup {
        html! { form #answer.card.fields method="post" { h2 { "Answer " (self.task.id) } (self.fields(shown, Some(typed))) } }
    }

    fn fields(&self, shown: &Markup, typed: Option<&Typed>) -> Markup {
        html! {
            (shown) (hidden("signal", self.signal.as_str())) (hidden("task", self.task.id.as_str()))
            // A refresh brings the dialog back beside a refused form.
            (self.form.show(&format!("{}{}", self.id, if typed.is_some() { "-sent" } else { "" }), typed))
            div.buttons { button.primary name="action" value="signal" { "Send the answer" } }
        }
    }
}
