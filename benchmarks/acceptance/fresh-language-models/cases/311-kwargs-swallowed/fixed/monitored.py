import torch
import transformers


class MonitoredTrainer(transformers.Trainer):
    """Also logs the largest logit, to catch divergence early."""

    def compute_loss(self, model, inputs, return_outputs=False, **kwargs):
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **kwargs)
        if self.state.global_step % 50 == 0:
            with torch.no_grad():
                self.log({"max_logit": outputs.logits.max().item()})
        if return_outputs:
            return loss, outputs
        return loss
