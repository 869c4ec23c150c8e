import { definePolicy, isFreshStart } from "./fusebox-sdk/fusebox.js";

const FRIDAY = 5;

export default definePolicy({
  rules: { "friday-deploy": { summary: "A command deploys on a Friday, in UTC." } },
  events: ["tool-call", "prompt", "resume"],
  settings: {
    words: { default: ["deploy"], description: "A command deploys if its program or an argument is one of these." },
    max_attempts: { default: 3, description: "The number of attempts that halts the run." },
  },
  state: { attempts: 0 },

  *evaluate(settings, state, event) {
    if (isFreshStart(event)) state.attempts = 0;
    const isFriday = new Date(Number(event.time())).getUTCDay() === FRIDAY;
    const words = event.commands().flatMap((command) => [command.program, ...command.arguments]);
    if (isFriday && words.some((word) => settings.words.includes(word))) {
      state.attempts += 1;
      yield {
        rule: "friday-deploy",
        action: state.attempts < settings.max_attempts ? "deny" : "halt",
        message: `attempt ${state.attempts} to deploy on a Friday`,
        remedy: "Tell the user that the deploy must wait until Monday.",
      };
    }
  },
});
